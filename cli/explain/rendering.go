package explain

import (
	"encoding/json"
	"path"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// rendering is a revision as one cluster gets it.
type rendering struct {
	Revision string `json:"revision"`

	// Overrides are the indexes of those that apply.
	Overrides []int `json:"overrides,omitempty"`

	// Shared names the Secrets and ConfigMaps that travel with it, and Local
	// those that the cluster must have itself. Neither has any content.
	Shared []string `json:"shared,omitempty"`
	Local  []string `json:"local,omitempty"`

	// Spec is the template after overrides and placeholders.
	Spec json.RawMessage `json:"spec"`

	isBundle bool
}

func newRendering(c *fleet.Cluster, policy *placement.Policy, revision string, apply *linkv1.Apply) *rendering {
	r := &rendering{Revision: revision, Spec: apply.GetSpec(), isBundle: kinds.Named(policy.Key.Kind).IsBundle}
	content := policy.Head().Content()
	for _, stored := range policy.Revisions {
		if stored.Name == revision {
			content = stored.Content
		}
	}
	for i, override := range content.Overrides {
		if selection, err := render.Select(override.ClusterSelector, override.ClusterNames); err == nil && selection.Has(c.Catalog.ViewOf(policy, c.Spoke)) {
			r.Overrides = append(r.Overrides, i)
		}
	}
	for _, attachment := range apply.GetAttachments() {
		r.Shared = append(r.Shared, path.Join(attachment.GetKind(), c.SharedNamespace(policy), attachment.GetName()))
	}
	for _, reference := range apply.GetLocalReferences() {
		r.Local = append(r.Local, path.Join(reference.GetKind(), reference.GetName()))
	}
	return r
}
