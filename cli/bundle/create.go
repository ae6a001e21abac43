package bundle

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/bundle/inline"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

// optInPrefix begins the label that selects clusters for a policy that was given no placement.
const optInPrefix = "bundle.hubward.dev/"

// run prints nothing unless it can print all, so a pipe never applies a part.
func (c *creation) run(ctx context.Context, out io.Writer) error {
	spec, secrets, err := c.template(ctx)
	if err != nil {
		return err
	}
	spec.TakeOver = spokev1.TakeOver(c.takeOver)
	if err := c.checkSize(spec, secrets); err != nil {
		return err
	}
	var printed bytes.Buffer
	for _, secret := range secrets {
		if err := output.Encode(&printed, output.YAML, secret); err != nil {
			return err
		}
		printed.WriteString("---\n")
	}
	if len(secrets) > 0 {
		fmt.Fprintf(c.notes, "The output has the content of %s; keep that out of version control.\n", text.Count(len(secrets), "Secret"))
	}
	if err := output.Encode(&printed, output.YAML, c.policy(spec)); err != nil {
		return err
	}
	_, err = printed.WriteTo(out)
	return err
}

// template returns the policy's template, and the shared Secrets that it names.
func (c *creation) template(ctx context.Context) (spec spokev1.BundleSpec, secrets []*corev1.Secret, _ error) {
	if c.chart.name != "" {
		return c.chartTemplate()
	}
	objects, err := c.readObjects()
	if err != nil {
		return spec, nil, err
	}
	if spec.Manifests, spec.Secrets, secrets, err = inline.SplitWithPlaceholders(objects, c.name, c.secretNamespace()); err != nil {
		return spec, nil, err
	}
	for _, secret := range secrets {
		c.warnOfPlaceholders(secret)
	}
	if c.push != "" {
		err = c.moveToRegistry(ctx, &spec)
	}
	return spec, secrets, err
}

// secretNamespace is where the hub looks for the policy's Secrets.
func (c *creation) secretNamespace() string { return cmp.Or(c.namespace, c.hubNamespace) }

func (c *creation) remote() spokev1.Remote {
	remote := spokev1.Remote{PlainHTTP: c.plainHTTP}
	if c.credentials != "" {
		remote.CredentialsSecretRef = &spokev1.SecretName{Name: c.credentials}
	}
	return remote
}

func (c *creation) policy(template spokev1.BundleSpec) hubv1.Policy {
	placement := c.placement
	placement.ClusterNames, placement.Contracts = sets.List(sets.New(placement.ClusterNames...)), sets.List(sets.New(placement.Contracts...))
	if placement.ClusterSelector == nil && len(placement.ClusterNames)+len(placement.Contracts) == 0 {
		label := optInPrefix + names.Label(c.name)
		placement.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{label: "true"}}
		fmt.Fprintf(c.notes, "The policy selects only Spokes with the label %s=true. To choose others, pass --clusters or --cluster-selector; '{}' is every cluster.\n", label)
	}
	spec, meta := hubv1.PolicySpec{Placement: placement}, metav1.ObjectMeta{Namespace: c.namespace, Name: c.name}
	if c.namespace != "" {
		return &hubv1.BundlePolicy{
			TypeMeta: metav1.TypeMeta{APIVersion: hubv1.GroupVersion.String(), Kind: "BundlePolicy"}, ObjectMeta: meta,
			Spec: hubv1.BundlePolicySpec{PolicySpec: spec, SiteSpec: hubv1.SiteSpec{CreateNamespace: c.createNamespace}, Template: template},
		}
	}
	return &hubv1.ClusterBundlePolicy{
		TypeMeta: metav1.TypeMeta{APIVersion: hubv1.GroupVersion.String(), Kind: "ClusterBundlePolicy"}, ObjectMeta: meta,
		Spec: hubv1.ClusterBundlePolicySpec{PolicySpec: spec, Template: spokev1.ClusterBundleSpec{BundleSpec: template, TargetNamespace: c.targetNamespace}},
	}
}

// wrapperBytes is room for what surrounds a template in a policy or a delivery, and a Secret's data there.
const wrapperBytes = 512

// checkSize refuses a policy that the hub could not deliver, and warns of one that plain kubectl
// apply cannot store, because it copies each object into an annotation.
func (c *creation) checkSize(spec spokev1.BundleSpec, secrets []*corev1.Secret) error {
	template, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	largest, ofSecrets := len(template), 0
	for _, secret := range secrets {
		size := wrapperBytes
		for key, value := range secret.Data {
			size += len(key) + len(value)
		}
		largest, ofSecrets = max(largest, size*4/3), ofSecrets+size // Its JSON has the data in base64.
	}
	total := len(template) + ofSecrets + wrapperBytes
	if total > wire.MaxApplyBytes {
		fix := "split it into several bundles"
		if len(spec.Manifests) > 0 && ofSecrets < wire.MaxApplyBytes {
			fix = "pass --push oci://HOST/REPOSITORY:TAG to store the objects in a registry"
		}
		return fmt.Errorf("the policy and its Secrets would take %d KiB, and the limit is %d KiB; %s", (total+1023)>>10, wire.MaxApplyBytes>>10, fix)
	}
	if largest+wrapperBytes > apivalidation.TotalAnnotationSizeLimitB {
		fmt.Fprintf(c.notes, "The output is too large for plain kubectl apply, whose limit is %d KiB an object; use kubectl apply --server-side.\n", apivalidation.TotalAnnotationSizeLimitB>>10)
	}
	return nil
}
