package apply

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/spoke/bundle/health"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

// settleTime is how long new pods without a probe must run before they count. Kubernetes calls
// them ready at once, so one that crashes on its configuration would pass the canary.
const settleTime = 5 * time.Second

// observe records an object that is in line with its manifest.
func (s *Set) observe(ctx context.Context, it *item, live *bundle.Object) {
	before := it.health
	it.uid, it.version, it.content, it.borrowed = live.GetUID(), live.GetResourceVersion(), contentOf(live), false
	it.outcome, it.health = inventory.OutcomeOf(live), s.Health.Of(ctx, live, it.resource)
	it.rolling = it.rolling && health.IsWorkload(live)
	if !spokev1.IsPaused(live) {
		it.stuck = it.health.Stuck
	}

	if it.health != health.Ready {
		it.readyAt = time.Time{}
	} else if it.readyAt.IsZero() {
		it.readyAt = time.Now()
	}
	// A container that keeps crashing runs for a moment between the crashes.
	if it.health == health.Ready && (it.rolling || before.Crashing) && health.IsReadyOnStart(live) && time.Since(it.readyAt) < settleTime {
		it.health = health.Progressing("its pods have no readiness probe, and have only just started")
	}
	// One that is unproven may only have waited for its database, and must not fail once that is ready.
	if before.Crashing && it.health.State == spokev1.StateProgressing && !it.health.Crashing && !it.health.Unproven {
		it.health = before
	}
	it.rolling = it.rolling && it.health != health.Ready
}

// IsRolling reports whether a workload that the bundle has changed is not ready yet. Until it is,
// its old pods may need the objects that have left the bundle.
func (s *Set) IsRolling() bool {
	return slices.ContainsFunc(s.items, func(it *item) bool { return it.rolling })
}

// Report returns the health of every object. A workload that keeps crashing counts as failed once
// nothing else is on its way, since until then it may only be waiting for its database.
func (s *Set) Report() []spokev1.ObjectHealth {
	report, othersProgress := make([]spokev1.ObjectHealth, len(s.items)), false
	for i, it := range s.items {
		result := it.health
		switch {
		case problem.IsStalled(it.problem):
			result = health.Failed("%s", it.message())
		case it.problem != nil:
			result = health.Progressing("%s", it.message())
		case it.change != nil || result.State == "":
			result = health.Progressing("it is not applied yet")
		}
		report[i] = spokev1.ObjectHealth{Object: it.String(), State: result.State, Message: result.Message}
		othersProgress = othersProgress || (result.State == spokev1.StateProgressing && !result.Crashing)
	}
	for i, it := range s.items {
		if !othersProgress && report[i].State == spokev1.StateProgressing && it.health.Crashing {
			report[i].State = spokev1.StateFailed
		}
	}
	return report
}

// message returns the item's problem without its name.
func (it *item) message() string { return strings.TrimSpace(errors.Unwrap(it.problem).Error()) }
