package backup_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/chartrepo"
)

// repository holds the chart of shop.
var repository *chartrepo.Repository

func shop() *hubv1.BundlePolicy {
	return &hubv1.BundlePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "team-b", Name: "shop"}}
}

// deliverShop delivers a team's chart, and then shuts its repository for good.
func deliverShop(ctx context.Context) {
	GinkgoHelper()
	chart, err := loader.LoadFiles([]*archive.BufferedFile{
		{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}")},
		{Name: "templates/site.yaml", Data: []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: site}\n")},
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(repository.Publish(chart)).Error().To(Succeed())
	Expect(hub.Apply(ctx, fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: team-b}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterGrant
metadata: {name: team-b}
spec: {namespaces: [team-b], clusterSelector: {}}
---
apiVersion: v1
kind: Secret
metadata: {name: charts, namespace: team-b}
stringData: {username: robot, password: s3cret}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: BundlePolicy
metadata: {name: shop, namespace: team-b}
spec:
  createNamespace: true
  placement: {clusterSelector: {}}
  template:
    chart: {repository: %q, name: shop, version: 1.0.0, credentialsSecretRef: {name: charts}}
`, repository.URL))).To(Succeed())
	Eventually(ctx, reason(shop())).Should(Equal("ClustersReady"))
	repository.Close()
}
