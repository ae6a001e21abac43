package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/health"
	"github.com/hubward/hubward/spoke/bundle/problem"
	"github.com/hubward/hubward/spoke/bundle/release"
)

const defaultTimeout = 5 * time.Minute

// plan is one version of a bundle, rendered.
type plan struct {
	inputs inputs

	// version identifies what the objects were rendered from.
	version names.Digest

	set *apply.Set

	// run is nil unless the bundle is a chart.
	run *release.Run

	// provisional is true of a chart that was rendered before its dependencies were ready, only to
	// learn which objects it wants. Its lookups may find more once they are.
	provisional bool

	// started is true once it has passed its dry run.
	started bool
}

// inputs is what a plan was made from.
type inputs struct {
	uid        types.UID
	generation int64
	secrets    []spokev1.ReferenceVersion

	// namespace is the version of a Bundle's namespace, whose labels decide what it admits.
	namespace string
}

func (i inputs) equal(other inputs) bool {
	return i.uid == other.uid && i.generation == other.generation && i.namespace == other.namespace && slices.Equal(i.secrets, other.secrets)
}

// planFailure keeps each event from fetching or rendering again what has just failed.
type planFailure struct {
	inputs  inputs
	err     error
	blocked bool
	retryAt time.Time
}

func timeoutOf(b spokev1.AnyBundle) time.Duration {
	if timeout := b.GetBundleSpec().Timeout; timeout != nil {
		return timeout.Duration
	}
	return defaultTimeout
}

// updatePlan leaves a plan for the bundle as it is now, or returns why there is none. blocked is
// the problem with its dependencies, if any.
func (s *syncer) updatePlan(ctx context.Context, blocked error) error {
	now := s.currentInputs(ctx)
	if p := s.plan; p != nil && p.inputs.equal(now) && (!p.provisional || blocked != nil) {
		if p.run == nil {
			return nil
		}
		if outdated, err := p.run.Outdated(ctx); err != nil || !outdated {
			return err
		}
		s.applied = nil // Repairs would fight the helm command.
	}
	if failed := s.failure; !failed.inputs.equal(now) || failed.blocked != (blocked != nil) || time.Now().After(failed.retryAt) {
		p, err := s.makePlan(ctx, blocked != nil)
		if err == nil && s.plan != nil && s.plan.version != p.version {
			s.restartTimers() // New values in a Secret make a new version, but no new generation.
		}
		if s.plan, s.failure = p, (planFailure{inputs: now, err: err, blocked: blocked != nil}); err == nil {
			p.inputs = now
			return nil
		}
		if problem.IsStalled(err) {
			s.failure.retryAt = time.Now().Add(max(time.Second, s.pollInterval()))
			s.registry.Want(s.target.Key, now.generation, nil)
		}
	}
	// A chart may fail only because what it depends on is not there yet.
	if blocked != nil && s.bundle.GetBundleSpec().Chart != nil && problem.IsStalled(s.failure.err) {
		return blocked
	}
	return s.failure.err
}

func (s *syncer) currentInputs(ctx context.Context) inputs {
	now := inputs{uid: s.bundle.GetUID(), generation: s.bundle.GetGeneration(), secrets: s.bundle.GetStatus().ObservedReferences}
	if namespace, err := s.namespace(ctx); err == nil {
		now.namespace = namespace.ResourceVersion
	}
	return now
}

func (s *syncer) makePlan(ctx context.Context, blocked bool) (*plan, error) {
	spec, namespace := s.bundle.GetBundleSpec(), s.bundle.GetTargetNamespace()
	hooks, err := s.hooks(ctx)
	if err != nil {
		return nil, err
	}
	opts := apply.Options{Namespace: namespace, Manager: apply.Manager, TakeOver: spec.TakeOver, Health: hooks.Health}
	if opts.Health.Expressions, err = health.Compile(spec.HealthChecks); err == nil {
		opts.Ignored, err = apply.CompileIgnored(spec.IgnoreFields, namespace)
	}
	if err != nil {
		return nil, problem.Stalled(reasons.InvalidSpec, "%w", err)
	}
	archive, err := s.archive(ctx)
	if err != nil {
		return nil, err
	}

	p, objects := &plan{}, apply.Objects{}
	if spec.Chart != nil {
		opts.Manager = apply.HelmManager
		if objects, err = s.planChart(ctx, p, archive, hooks, opts, blocked); err == nil {
			opts.Owns = p.run.Owns
		}
	} else {
		objects.Rest, err = s.planManifests(ctx, p, archive)
	}
	if err != nil {
		return nil, err
	}
	if err := s.addSecrets(ctx, &objects); err != nil {
		return nil, err
	}
	for _, obj := range slices.Concat(objects.Shared, objects.Rest) {
		if err := hooks.Admit(ctx, obj); err != nil {
			return nil, err
		}
	}
	var previous *apply.Set
	if last := cmp.Or(s.plan, s.applied); last != nil {
		previous = last.set
	}
	if p.set, err = apply.NewSet(s.target, opts, objects, previous); err != nil {
		return nil, problem.Stalled(reasons.RenderFailed, "%w", err)
	}
	return p, nil
}

func (s *syncer) planManifests(ctx context.Context, p *plan, archive []byte) (objects []*bundle.Object, err error) {
	spec, namespace := s.bundle.GetBundleSpec(), s.bundle.GetTargetNamespace()
	rendered := spokev1.BundleSpec{Manifests: spec.Manifests, Patches: spec.Patches}
	if spec.Artifact != nil {
		rendered.Artifact = &spokev1.Artifact{Path: spec.Artifact.Path, Remote: spokev1.Remote{Digest: s.target.Inventory().Source.Digest}}
	}
	if p.version, err = names.DigestOfJSON(spokev1.ClusterBundleSpec{BundleSpec: rendered, TargetNamespace: namespace}); err != nil {
		return nil, err
	}
	err = s.render(ctx, p.version, func() (err error) {
		objects, err = bundle.Manifests(spec, archive, namespace)
		return err
	})
	return objects, err
}

// hooks returns how the bundle's hooks are run. Its other objects are admitted and checked alike.
func (s *syncer) hooks(ctx context.Context) (release.Hooks, error) {
	hooks := release.Hooks{
		Timeout: timeoutOf(s.bundle), TakeOver: s.bundle.GetBundleSpec().TakeOver,
		Health: health.Checker{Workloads: s.target.Typed, StorageClasses: s.cluster.GetAPIReader()},
		Admit:  func(context.Context, *bundle.Object) error { return nil },
	}
	if s.target.Key.Namespace != "" {
		namespace, err := s.namespace(ctx)
		if err != nil {
			return hooks, fmt.Errorf("reading the Bundle's namespace: %w", err)
		}
		hooks.Admit = confinement{s.cluster.Settings.Functions.Level(), namespace, s.target.Typed.RbacV1().Roles(namespace.Name)}.admit
	}
	return hooks, nil
}
