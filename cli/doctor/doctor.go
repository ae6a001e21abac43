// Package doctor checks a hub or a spoke for what keeps it from working, and
// gives the fix for each fault. It changes nothing.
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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
)

// checkTimeout keeps one check that hangs from hiding the others.
const checkTimeout = time.Minute

// Patient is the cluster to check.
type Patient struct {
	Config *rest.Config

	// Namespace is where to look for the charts. Empty means everywhere.
	Namespace string

	// Gateway returns what a hub in a namespace tells new spokes.
	Gateway func(ctx context.Context, hub client.Reader, namespace string) (settings.Hub, error)

	// These are of a spoke's hub. They may be nil.
	Hub         client.Reader
	HubLiveness *liveness.Checker
	HubConfig   *rest.Config
}

// check is one question. An error means that it has no answer.
type check struct {
	name string
	run  func(context.Context) (Finding, error)
}

// Examine fails only if the cluster cannot be asked at all.
func Examine(ctx context.Context, p Patient) (Report, error) {
	c, err := inspect.NewClient(p.Config)
	if err != nil {
		return Report{}, err
	}
	var hubChart, spokeChart *corev1.ConfigMap
	if hubChart, err = inspect.FindChart(ctx, c, names.HubConfigMap, p.Namespace, names.HubNamespace); err == nil || apierrors.IsForbidden(err) {
		spokeChart, err = inspect.FindChart(ctx, c, names.SpokeConfigMap, p.Namespace, names.SpokeNamespace)
	}
	if err != nil && hubChart == nil {
		return Report{}, fmt.Errorf("looking for the charts on the cluster at %s; choose another with --context or --kubeconfig: %w", p.Config.Host, err)
	}

	checks := []check{
		{"cluster/kubernetes", server{p.Config}.checkVersion},
		{"cluster/clock", server{p.Config}.checkClock},
		{"cluster/node-clocks", func(ctx context.Context) (Finding, error) { return checkNodeClocks(ctx, c) }},
	}
	if hubChart != nil {
		checker, err := liveness.NewChecker(p.Config, hubChart.Namespace)
		if err != nil {
			return Report{}, err
		}
		checks = append(checks, hubChecks(chart{c, "hub", hubChart}, p, checker)...)
	} else {
		checks = append(checks, removedHubChecks(ctx, c, p)...)
	}
	if spokeChart != nil {
		checks = append(checks, spokeChecks(ctx, chart{c, "spoke", spokeChart}, p)...)
	}
	if hubChart == nil && spokeChart == nil {
		checks = append(checks, check{"cluster/chart", func(context.Context) (Finding, error) {
			return fail("neither of Hubward's charts is installed here", "choose another cluster with --context, name the chart's --namespace, or run hubward join"), nil
		}})
	}
	return run(ctx, checks), ctx.Err()
}

func run(ctx context.Context, checks []check) Report {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	findings := make([]Finding, len(checks))
	var group sync.WaitGroup
	for i, c := range checks {
		group.Go(func() {
			finding, err := c.run(ctx)
			if apierrors.IsForbidden(err) {
				finding = Finding{Outcome: Skipped, Message: err.Error(), Fix: "run this as the cluster's administrator"}
			} else if err != nil {
				finding = fail("it could not be checked: "+err.Error(), "mend the other failures, and run this again")
			}
			finding.Check = c.name
			findings[i] = finding
		})
	}
	group.Wait()
	return Report{Healthy: !slices.ContainsFunc(findings, func(f Finding) bool { return f.Outcome == Failed }), Findings: findings}
}
