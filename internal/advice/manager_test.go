package advice

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

func TestManager(t *testing.T) {
	containers := func(fields string) string { return `{"f:template": {"f:spec": {"f:containers": ` + fields + `}}}` }
	app := func(fields string) string { return containers(`{'k:{"name":"app"}': {".": {}, ` + fields + `}}`) }
	owns := func(manager, operation, spec string) string {
		return fmt.Sprintf(`managedFields: [{manager: %s, operation: %s, fieldsType: FieldsV1, fieldsV1: {"f:spec": %s}}]`, manager, operation, spec)
	}
	request := app(`"f:resources": {"f:requests": {"f:cpu": {}}}`)
	for _, tc := range []struct{ metadata, resources, replicas string }{
		{owns("kubectl-client-side-apply", "Update", request), "", ""},
		{owns("hubward-recommendations", "Update", request), "", ""},
		{owns("kubectl", "Apply", request), "the field manager kubectl", ""},
		{owns("Terraform", "Update", request), "the field manager Terraform", ""},
		{owns("image-updater", "Apply", app(`"f:image": {}, "f:resources": {}`)), "", ""},
		{owns("operator", "Update", containers("{}")), "the field manager operator", ""},
		{owns("downscaler", "Update", `{"f:replicas": {}}`), "", "the field manager downscaler"},
		{owns("kube-controller-manager", "Update", `{"f:replicas": {}}`), "", ""},
		{"annotations: {meta.helm.sh/release-name: shop}", "Helm", "Helm"},
		{"annotations: {meta.helm.sh/release-name: shop, hubward.dev/bundle: Bundle/shop/store}", "the Bundle store", "the Bundle store"},
		{"labels: {addonmanager.kubernetes.io/mode: Reconcile}", "the add-on manager", "the add-on manager"},
		{"labels: {addonmanager.kubernetes.io/mode: EnsureExists}", "", ""},
	} {
		g, obj := NewWithT(t), &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {`+tc.metadata+`}, spec: {template: {spec: {containers: [{name: app}]}}}}`), obj)).To(Succeed())
		live, err := NewLive(t.Context(), nil, obj)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect([]string{live.Manager(spokev1.RecommenderResource), live.Manager(spokev1.RecommenderReplicas)}).To(Equal([]string{tc.resources, tc.replicas}), tc.metadata)
	}
}
