package join

import (
	"testing"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/internal/settings"
)

func TestOnlyTheRevokedClusterIsToldToUndoThat(t *testing.T) {
	spoke := &hubv1.Spoke{Spec: hubv1.SpokeSpec{Revoked: true}}
	spoke.Annotations = map[string]string{hubv1.KeyAnnotation: "revoked"}
	for key, advice := range map[string]string{"revoked": "hubward revoke --undo edge", "rebuilt": "delete it first", "": "delete it first"} {
		err := request{options: options{token: tokenOptions{replace: true}, force: true}}.check(state{name: "edge", spoke: spoke, identity: inspect.Identity{Key: key}}, settings.Hub{})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(advice)), key)
	}
}

func TestAClusterThatHasLeftIsNotCalledAnother(t *testing.T) {
	g := NewWithT(t)
	s := state{name: "edge", spoke: &hubv1.Spoke{}, settings: settings.Settings{ClusterName: "edge", Left: true}}
	s.spoke.Annotations = map[string]string{hubv1.KeyAnnotation: "destroyed"}
	g.Expect(request{}.check(s, settings.Hub{})).To(MatchError(MatchRegexp("this cluster has left.*--replace")))
	s.name = "other"
	g.Expect(request{}.check(s, settings.Hub{})).To(MatchError(ContainSubstring("another cluster has enrolled")))
}
