package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/internal/names"
)

// formerStartupTaintPrefix is Cluster Autoscaler's earlier name for names.StartupTaintPrefix.
const formerStartupTaintPrefix = "ignore-taint.cluster-autoscaler.kubernetes.io/"

func (s *spoke) checkContainerd(ctx context.Context) (finding, error) {
	if s.settings.NodeAgent.ManageContainerdConfig {
		return pass("the agent sets config_path where it is missing"), nil
	}
	found, err := inspect.FindConfigPaths(ctx, s.Client)
	if err != nil {
		return finding{}, err
	}
	fix := "run hubward join or helm upgrade --reuse-values with --set " + inspect.ManageContainerdConfig + ", which restarts containerd on one node at a time; or set config_path yourself"
	switch {
	case len(found.Unset) > 0:
		return fail(found.Problem(), fix), nil
	case len(found.Stock) > 0:
		return warn(found.Problem(), fix), nil
	}
	return pass("no node is known to lack config_path"), nil
}

func (s *spoke) checkStartupTaint(ctx context.Context) (finding, error) {
	key := s.settings.NodeAgent.StartupTaint
	if key == "" {
		return pass("the chart names none"), nil
	}
	if strings.HasPrefix(key, names.StartupTaintPrefix) || strings.HasPrefix(key, formerStartupTaintPrefix) {
		return pass("Cluster Autoscaler takes %s for a start-up taint", key), nil
	}
	autoscaled, err := inspect.HasSystemConfigMap(ctx, s.Client, "cluster-autoscaler-status")
	if err != nil {
		return finding{}, fmt.Errorf("looking for Cluster Autoscaler: %w", err)
	}
	if autoscaled {
		return warn("Cluster Autoscaler takes "+key+" for a lasting taint, unless its --startup-taint flag names it",
			"register new nodes with "+names.StartupTaint+", which the spoke removes too; then set nodeAgent.startupTaint to that"), nil
	}
	return pass("there is no sign of Cluster Autoscaler"), nil
}
