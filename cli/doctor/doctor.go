// Package doctor is the command that checks a hub or a spoke for what keeps it from
// working, and gives the fix for each fault. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/names"
)

// checkTimeout keeps one check that hangs from hiding the others.
const checkTimeout = time.Minute

// target is the cluster to check.
type target struct {
	Config *rest.Config

	// Namespace is where to look for the charts. Empty means everywhere.
	Namespace string

	// These describe the hub of a spoke, if the user has named it. Otherwise they are nil.
	Hub       *fleet.Hub
	HubConfig *rest.Config
}

// check is one line of the report. An error from run means that the check could not be
// made.
type check struct {
	name string
	run  func(context.Context) (finding, error)
}

// checkCluster runs every check that applies. It fails only if the cluster cannot be
// reached at all.
func checkCluster(ctx context.Context, t target) (report, error) {
	c, err := command.NewClient(t.Config)
	if err != nil {
		return report{}, err
	}
	var hubChart, spokeChart *corev1.ConfigMap
	if hubChart, err = inspect.FindChart(ctx, c, names.HubConfigMap, t.Namespace, names.HubNamespace); err == nil || apierrors.IsForbidden(err) {
		spokeChart, err = inspect.FindChart(ctx, c, names.SpokeConfigMap, t.Namespace, names.SpokeNamespace)
	}
	if err != nil && hubChart == nil {
		return report{}, fmt.Errorf("looking for the charts on the cluster at %s; choose another with --context or --kubeconfig: %w", t.Config.Host, err)
	}

	checks := []check{
		{"cluster/kubernetes", server{t.Config}.checkVersion},
		{"cluster/clock", server{t.Config}.checkClock},
		{"cluster/node-clocks", func(ctx context.Context) (finding, error) { return checkNodeClocks(ctx, c) }},
	}
	if hubChart != nil {
		checker, err := liveness.NewChecker(t.Config, hubChart.Namespace)
		if err != nil {
			return report{}, err
		}
		checks = append(checks, hubChecks(chart{c, "hub", hubChart}, t, checker)...)
	} else {
		checks = append(checks, removedHubChecks(ctx, c, t)...)
	}
	if spokeChart != nil {
		checks = append(checks, spokeChecks(ctx, chart{c, "spoke", spokeChart}, t)...)
	}
	if hubChart == nil && spokeChart == nil {
		checks = append(checks, check{"cluster/chart", func(context.Context) (finding, error) {
			return fail("neither of Hubward's charts is installed here", "choose another cluster with --context, name the chart's --namespace, or run hubward join"), nil
		}})
	}
	return run(ctx, checks), ctx.Err()
}

func run(ctx context.Context, checks []check) report {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	findings := make([]finding, len(checks))
	var group sync.WaitGroup
	for i, c := range checks {
		group.Go(func() {
			found, err := c.run(ctx)
			if apierrors.IsForbidden(err) {
				found = finding{Outcome: skipped, Message: err.Error(), Fix: "run this as the cluster's administrator"}
			} else if err != nil {
				found = fail("it could not be checked: "+err.Error(), "mend the other failures, and run this again")
			}
			found.Check = c.name
			findings[i] = found
		})
	}
	group.Wait()
	return report{Healthy: !slices.ContainsFunc(findings, func(f finding) bool { return f.Outcome == failed }), Findings: findings}
}
