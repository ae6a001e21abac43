package settings_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/settings"
)

func TestAccept(t *testing.T) {
	g := NewWithT(t)
	accept := settings.Accept{Kinds: []string{"Tuning"}, Namespaces: []string{"team-*", "kube-*"}, ExcludeNamespaces: []string{"kube-*"}}
	g.Expect(accept.Check(kinds.Key{Kind: "Tuning"})).To(Succeed())
	g.Expect(accept.Check(kinds.Key{Kind: "Tuning", Namespace: "team-a"})).To(Succeed())
	g.Expect(accept.Check(kinds.Key{Kind: "RegistryConfig"})).To(MatchError(ContainSubstring("accept.kinds")))
	g.Expect(accept.Check(kinds.Key{Kind: "Tuning", Namespace: "default"})).To(MatchError(ContainSubstring("accept.namespaces")))
	g.Expect(accept.Check(kinds.Key{Kind: "Tuning", Namespace: "kube-system"})).To(MatchError(ContainSubstring("accept.excludeNamespaces")))
	g.Expect(settings.Accept{}.Check(kinds.Key{Kind: "Tuning"})).NotTo(Succeed())
}

func TestParseRefusesWhatItCouldNotHonour(t *testing.T) {
	g := NewWithT(t)
	g.Expect(settings.Parse("{nodeAgent: {image: agent}}")).To(HaveField("NodeAgent.Image", "agent"))
	g.Expect(settings.Parse("{nodeAgent: {image: agent}, accept: {never: true}}")).Error().To(MatchError(ContainSubstring("never")))
	g.Expect(settings.Parse("{nodeAgent: {image: agent}, accept: {excludeNamespaces: ['[']}}")).Error().To(MatchError(ContainSubstring("pattern")))
	g.Expect(settings.Parse("")).Error().To(MatchError(ContainSubstring("nodeAgent.image")))
}
