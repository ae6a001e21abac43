package command

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestParseSelector(t *testing.T) {
	for text, want := range map[string]string{
		"{}":                     "<none>",
		"region=eu,tier==canary": "region=eu,tier=canary",
		"tier!=canary,!old,gpu":  "gpu,!old,tier notin (canary)",
		"region in (us, eu)":     "region in (eu,us)",
		"region=eu,region=us":    "region=eu,region in (us)",
	} {
		selector, err := ParseSelector(text)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(metav1.FormatLabelSelector(selector)).To(Equal(want))
	}
	for text, want := range map[string]string{"": "'{}' for every cluster", " ": "it is empty", "size>3": "cannot compare", "a b": "expected"} {
		NewWithT(t).Expect(ParseSelector(text)).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestARepeatedClusterSelectorNarrows(t *testing.T) {
	g := NewWithT(t)
	var s ClusterSelector
	for _, text := range []string{"{}", "region=eu", "tier=canary", "{}"} {
		g.Expect(s.Set(text)).To(Succeed())
	}
	g.Expect(s.String()).To(Equal("region=eu,tier=canary"))
	g.Expect(s.Matches(labels.Set{"region": "eu", "tier": "canary"})).To(BeTrue())
	g.Expect(s.Matches(labels.Set{"region": "us", "tier": "canary"})).To(BeFalse())
}
