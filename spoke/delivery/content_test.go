package delivery

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider"
)

func admitted(change func(*linkv1.Apply)) (*content, *refusal) {
	apply := &linkv1.Apply{
		Key:         &linkv1.ObjectKey{Kind: spokev1.RegistryConfigKind, Name: "mirror"},
		Spec:        []byte(`{"registries":[{"name":"docker.io","credentialsSecretRef":{"name":"login"}}]}`),
		Attachments: []*linkv1.Attachment{{Kind: "Secret", Name: "login", Type: string(corev1.SecretTypeBasicAuth)}},
	}
	change(apply)
	everything := settings.Accept{Kinds: []string{"*"}, Namespaces: []string{"*"}}
	return (&Store{cluster: &provider.Cluster{Namespace: "spoke", Settings: settings.Settings{Accept: everything}}}).admit(apply)
}

func TestEachObjectGetsCopiesOfItsOwn(t *testing.T) {
	g := NewWithT(t)
	one, _ := admitted(func(*linkv1.Apply) {})
	other, _ := admitted(func(a *linkv1.Apply) { a.Key.Name = "other" })
	g.Expect(one.copies).To(ConsistOf(And(HaveField("Namespace", "spoke"), HaveField("Type", corev1.SecretTypeBasicAuth))))
	g.Expect(one.object.(*spokev1.RegistryConfig).Spec.Registries[0].CredentialsSecretRef.Name).To(Equal(one.copies[0].GetName()))
	g.Expect(other.copies[0].GetName()).NotTo(Equal(one.copies[0].GetName()))
}

func TestAHubCannotChooseASecretTypeThatMeansSomething(t *testing.T) {
	for _, special := range []corev1.SecretType{corev1.SecretTypeServiceAccountToken, recordType} {
		c, _ := admitted(func(a *linkv1.Apply) { a.Attachments[0].Type = string(special) })
		NewWithT(t).Expect(c.copies).To(ConsistOf(HaveField("Type", corev1.SecretTypeOpaque)))
	}
}

func TestRefusals(t *testing.T) {
	for name, tc := range map[string]struct {
		change          func(*linkv1.Apply)
		reason, message string
	}{
		"a newer kind":                  {func(a *linkv1.Apply) { a.Key.Kind = "Teleporter" }, reasons.UpgradeSpoke, "Teleporter"},
		"a newer field":                 {func(a *linkv1.Apply) { a.Spec = []byte(`{"warp":9}`) }, reasons.UpgradeSpoke, "warp"},
		"a newer kind of attachment":    {func(a *linkv1.Apply) { a.Attachments[0].Kind = "Vault" }, reasons.UpgradeSpoke, "Vault"},
		"a Secret that was not sent":    {func(a *linkv1.Apply) { a.Attachments = nil }, reasons.Invalid, "did not send"},
		"a namespace on a cluster kind": {func(a *linkv1.Apply) { a.Key.Namespace = "default" }, reasons.Invalid, "scope"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			c, refused := admitted(tc.change)
			g.Expect(c).To(BeNil())
			g.Expect(refused.reason).To(Equal(tc.reason))
			g.Expect(refused.message).To(ContainSubstring(tc.message))
		})
	}
}

func TestLocalReferences(t *testing.T) {
	theirs := names.Child(spokev1.FunctionKind, "other", "login")
	for name, tc := range map[string]struct{ contract, allowed, reference, refusal string }{
		"allowed":                            {"", "login", "login", ""},
		"not allowed":                        {"", "other", "login", "accept.localReferences"},
		"allowed, in a bought namespace":     {"c", "streams/*", "login", ""},
		"not allowed, in a bought namespace": {"c", "other", "login", "accept.localReferences"},
		"another policy's copy":              {"c", "*", theirs, "a policy's copy"},
		"a name that only starts like one":   {"", "*", "function-login", ""},
	} {
		t.Run(name, func(t *testing.T) {
			err := accepts(settings.Accept{Kinds: []string{"*"}, Namespaces: []string{"*"}, LocalReferences: []string{tc.allowed}}, &linkv1.Apply{
				Key:      &linkv1.ObjectKey{Kind: spokev1.FunctionKind, Namespace: "streams", Name: "enrich"},
				Contract: tc.contract, LocalReferences: []*linkv1.LocalReference{{Kind: "Secret", Name: tc.reference}},
			})
			if g := NewWithT(t); tc.refusal == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(tc.refusal)))
			}
		})
	}
}

func TestAStatusCountsOnlyForThisGenerationAndTheseCopies(t *testing.T) {
	g := NewWithT(t)
	kind, config := kinds.Named(spokev1.RegistryConfigKind), &spokev1.RegistryConfig{}
	copies := func(version string) []spokev1.ReferenceVersion {
		return []spokev1.ReferenceVersion{{Kind: spokev1.SecretReference, Name: "login", Version: version}}
	}
	config.Generation, config.Status.ObservedGeneration, config.Status.ObservedReferences = 1, 1, copies("7")
	kube.MarkReady(config, "NodesReady", "")

	g.Expect(summarize(kind, config, copies("7")).GetState()).To(Equal(linkv1.State_STATE_READY))
	g.Expect(summarize(kind, config, copies("8")).GetState()).To(Equal(linkv1.State_STATE_PROGRESSING))
	config.Generation++
	g.Expect(summarize(kind, config, copies("7")).GetState()).To(Equal(linkv1.State_STATE_PROGRESSING))
}
