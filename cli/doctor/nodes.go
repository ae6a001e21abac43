package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/internal/text"
)

const maxNodeMessageBytes = 1024

// unwritten are the reasons which mean that the spoke could not get a config to a node.
var unwritten = []string{reasons.WriteFailed, reasons.AgentConflict, reasons.ReferencesTooLarge}

// checkNodes fails if a config cannot be written to a node. Any other failure on a
// node is a fault of one config, and only a warning.
func (s *spoke) checkNodes(ctx context.Context) (finding, error) {
	var states spokev1.NodeStateList
	if err := s.List(ctx, &states); err != nil {
		return finding{}, fmt.Errorf("listing the NodeStates: %w", err)
	}
	var unsynced, stalled []string
	for _, state := range states.Items {
		if c := meta.FindStatusCondition(state.Status.Conditions, spokev1.SyncedCondition); c != nil {
			unsynced = append(unsynced, state.Name+": "+c.Message)
		} else if c := meta.FindStatusCondition(state.Status.Conditions, fluxmeta.StalledCondition); c != nil {
			stalled = append(stalled, state.Name+": "+c.Message)
		}
	}
	// A NodeState that cannot be made, or a Secret that has no room, shows only here.
	resources := []string{"nodestates"}
	for _, kind := range inspect.NodeKinds() {
		resources = append(resources, kind.Resource)
		configs, err := kind.List(ctx, s.Client)
		if err != nil {
			return finding{}, err
		}
		for _, config := range configs {
			for _, problem := range config.(spokev1.NodeConfig).GetNodeConfigStatus().Problems {
				if problem.State == spokev1.StateFailed && slices.Contains(unwritten, problem.Reason) {
					unsynced = append(unsynced, fmt.Sprintf("%s: %s %s: %s", problem.Node, kind.Name, config.GetName(), problem.Message))
				}
			}
		}
	}

	fix := "do as that says; kubectl get " + strings.Join(resources, ",") + " shows the rest"
	switch {
	case len(unsynced) > 0:
		return fail(text.Line(unsynced[0], maxNodeMessageBytes), fix), nil
	case len(stalled) > 0:
		return warn(text.Line(stalled[0], maxNodeMessageBytes), fix), nil
	default:
		return pass("no node has failed"), nil
	}
}
