package source_test

import (
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/source"
)

// Revisions store their pins under these IDs, so they must never change.
func TestIDsAreStable(t *testing.T) {
	g := NewWithT(t)
	g.Expect(source.Of(&spokev1.BundleSpec{})).To(BeNil())
	chart := &spokev1.Chart{Repository: "https://charts.example.com/", Name: "web", Version: "1.x"}
	g.Expect(source.Of(&spokev1.BundleSpec{Chart: chart}).ID()).To(Equal("https://charts.example.com/web:1.x"))
	artifact := &spokev1.Artifact{URL: "oci://example.com/shop:1", Path: "prod", Remote: spokev1.Remote{Digest: "sha256:00"}}
	g.Expect(source.Of(&spokev1.BundleSpec{Artifact: artifact}).ID()).To(Equal("oci://example.com/shop:1 sha256:00"))
}

func TestAResolvedSpecHasADigestAndNoLogin(t *testing.T) {
	g := NewWithT(t)
	remote := spokev1.Remote{CredentialsSecretRef: &spokev1.SecretName{Name: "login"}}
	spec := &spokev1.BundleSpec{
		Chart: &spokev1.Chart{Remote: remote}, Artifact: &spokev1.Artifact{Remote: remote},
		Secrets: []spokev1.BundleSecret{{Name: "a"}, {Name: "b", TargetName: "c"}},
	}
	source.Resolve(spec, "sha256:00")
	g.Expect([]spokev1.Remote{spec.Chart.Remote, spec.Artifact.Remote}).To(HaveEach(spokev1.Remote{Digest: "sha256:00"}))
	g.Expect(spec.Secrets).To(Equal([]spokev1.BundleSecret{{Name: "a", TargetName: "a"}, {Name: "b", TargetName: "c"}}))
}
