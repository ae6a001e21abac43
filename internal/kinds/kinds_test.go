package kinds_test

import (
	"testing"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

func TestATemplateSurvivesTheWireWithItsReferences(t *testing.T) {
	g := NewWithT(t)
	kind := kinds.Named(spokev1.RegistryConfigKind)
	ref := func(name string) *spokev1.LocalReference { return &spokev1.LocalReference{Name: name} }
	policy := &hubv1.RegistryPolicy{}
	policy.Spec.Template.Registries = []spokev1.Registry{{
		Name:       "docker.io",
		Connection: spokev1.Connection{CAConfigMapRef: ref("bundle")},
		Mirrors: []spokev1.Mirror{{URL: "https://mirror.example.com", Connection: spokev1.Connection{
			CASecretRef: ref("ca"), ClientCertSecretRef: ref("client"), CredentialsSecretRef: ref("login"),
		}}},
	}}

	spec, err := kind.Template(policy)
	g.Expect(err).NotTo(HaveOccurred())
	obj, err := kind.Decode(spec)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(obj.(*spokev1.RegistryConfig).Spec).To(Equal(policy.Spec.Template))

	var found []string
	for _, r := range kind.References(obj) {
		found = append(found, string(r.Kind)+" "+*r.Name+" "+r.Field)
		*r.Name = "copy"
	}
	g.Expect(found).To(ConsistOf(
		"ConfigMap bundle registries[docker.io].caConfigMapRef",
		"Secret ca registries[docker.io].mirrors[0].caSecretRef",
		"Secret client registries[docker.io].mirrors[0].clientCertSecretRef",
		"Secret login registries[docker.io].mirrors[0].credentialsSecretRef",
	))
	g.Expect(obj.(*spokev1.RegistryConfig).Spec.Registries[0].Mirrors[0].CASecretRef.Name).To(Equal("copy"))
}

func TestNoKindDropsAnUnknownField(t *testing.T) {
	g := NewWithT(t)
	for _, kind := range kinds.All {
		_, err := kind.Decode([]byte(`{"fromTheFuture":1}`))
		g.Expect(err).To(MatchError(kinds.ErrUnknownField))
		g.Expect(err).To(MatchError(ContainSubstring("fromTheFuture")))
	}
	_, err := kinds.Named(spokev1.TuningKind).Decode([]byte(`{"nodeSelector":{"fromTheFuture":1}}`))
	g.Expect(err).To(MatchError(ContainSubstring("nodeSelector.fromTheFuture")))
}
