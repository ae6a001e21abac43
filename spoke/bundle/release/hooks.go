package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/health"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

// Hooks says how a release's hooks are run.
type Hooks struct {
	// Timeout bounds each hook.
	Timeout  time.Duration
	TakeOver spokev1.TakeOver
	Health   health.Checker

	// Admit returns an error if the cluster's owner does not allow an object. It may change the object.
	Admit func(context.Context, *bundle.Object) error
}

// hookObject is the object of a hook.
type hookObject struct {
	*bundle.Object

	id       inventory.ID
	resource access.Resource
}

// hooksFor returns the operation's hooks for "pre-" or "post-", in Helm's order.
func (r *Run) hooksFor(phase string) []*releasev1.Hook {
	event := releasev1.HookEvent(phase + string(r.operation))
	// An upgrade of an install that never finished also finishes that, or its set-up would never run.
	finishes := event == releasev1.HookPostUpgrade && !slices.ContainsFunc(r.revisions, revision.wasDeployed)
	hooks := slices.DeleteFunc(slices.Clone(r.Release.Hooks), func(hook *releasev1.Hook) bool {
		return !slices.Contains(hook.Events, event) && (!finishes || !slices.Contains(hook.Events, releasev1.HookPostInstall))
	})
	slices.SortStableFunc(hooks, func(a, b *releasev1.Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name))
	})
	return hooks
}

// CheckHooks returns the problem of a hook that could not be created, so that the operation need not begin.
func (r *Run) CheckHooks(ctx context.Context) error {
	for _, hook := range slices.Concat(r.hooksFor("pre-"), r.hooksFor("post-")) {
		obj, err := r.objectOf(ctx, hook)
		// Any other refusal may be for want of what the chart has yet to install.
		if err == nil && access.IsBuiltIn(obj.id.Group) {
			if refusal := r.Create(ctx, obj.resource, obj.Object, apply.HelmManager, metav1.DryRunAll); apply.IsMalformed(refusal) {
				err = r.Explain(refusal)
			}
		}
		if problem.IsStalled(err) {
			return fmt.Errorf("the hook %s %s: %w", hook.Kind, hook.Name, err)
		}
	}
	return nil
}

func (r *Run) objectOf(ctx context.Context, hook *releasev1.Hook) (hookObject, error) {
	objects, err := bundle.Parse([]byte(hook.Manifest))
	if err != nil || len(objects) != 1 {
		return hookObject{}, problem.Stalled(reasons.RenderFailed, "%s is not one object: %v", hook.Path, err)
	}
	obj := objects[0]
	if obj.GetName() == "" {
		// The name must be the same for whichever process goes on with the operation.
		obj.SetName(obj.GetGenerateName() + names.DigestOf(fmt.Sprint(hook.Manifest, r.Release.Info.LastDeployed.Unix())).Short())
	}
	resource, err := r.Locate(ctx, obj, r.id.Namespace)
	if err != nil {
		return hookObject{}, problem.Waiting(reasons.Progressing, "%w", err)
	}
	if err := cmp.Or(apply.Normalize(obj), r.CheckScope(inventory.IDOf(obj))); err != nil {
		return hookObject{}, problem.Stalled(reasons.ApplyRefused, "%w", err)
	}
	r.Mark(obj)
	return hookObject{obj, inventory.IDOf(obj), resource}, r.Admit(ctx, obj)
}

// runHooks takes the steps of one event. first is the step of its first hook.
func (r *Run) runHooks(ctx context.Context, hooks []*releasev1.Hook, first int) error {
	for r.step < first+len(hooks) {
		i := max(0, r.step-first)
		hook := hooks[i]
		if hook.LastRun.Phase == releasev1.HookPhaseFailed {
			return problem.Stalled(reasons.HookFailed, "%s", r.Release.Info.Description)
		}
		result, err := r.runHook(ctx, hook)
		switch {
		case err != nil:
			return fmt.Errorf("the hook %s %s: %w", hook.Kind, hook.Name, r.Explain(err))
		case result.State == spokev1.StateProgressing:
			return problem.Waiting(reasons.HookRunning, "the hook %s %s: %s", hook.Kind, hook.Name, result.Message)
		case result.State == spokev1.StateFailed:
			return r.failHook(ctx, hook, hooks[:i], result.Message)
		}
		hook.LastRun.Phase, hook.LastRun.CompletedAt = releasev1.HookPhaseSucceeded, time.Now()
		r.step, r.hookUID = first+i+1, ""
		// The step is saved first, or a hook that is gone would run again after a crash.
		if err := r.save(); err != nil {
			return err
		}
		if i == len(hooks)-1 {
			return r.deleteHooks(ctx, hooks, releasev1.HookSucceeded)
		}
	}
	return nil
}

func (r *Run) failHook(ctx context.Context, hook *releasev1.Hook, earlier []*releasev1.Hook, cause string) error {
	fix := fmt.Sprintf("to run it again, change the bundle, or delete the Secret %s/%s", r.id.Namespace, secretName(r.id.Name, r.Release.Version))
	if r.operation == uninstall {
		fix = fmt.Sprintf("to go on without hooks, run: kubectl delete secrets -n %s -l owner=helm,name=%s", r.id.Namespace, r.id.Name)
	}
	message := fmt.Sprintf("the hook %s %s: %s; %s", hook.Kind, hook.Name, cause, fix)
	hook.LastRun.Phase, hook.LastRun.CompletedAt = releasev1.HookPhaseFailed, time.Now()
	r.Release.SetStatus(common.StatusFailed, message)
	return cmp.Or(r.save(),
		r.deleteHooks(ctx, []*releasev1.Hook{hook}, releasev1.HookFailed), r.deleteHooks(ctx, earlier, releasev1.HookSucceeded),
		problem.Stalled(reasons.HookFailed, "%s", message))
}

// runHook starts a hook unless it has been started, and returns how far it has got.
func (r *Run) runHook(ctx context.Context, hook *releasev1.Hook) (health.Result, error) {
	obj, err := r.objectOf(ctx, hook)
	if err != nil {
		return health.Result{}, err
	}
	if inventory.RunsOnce(obj.Object) {
		if _, err := r.Watch(ctx, obj.resource, obj.id); err != nil {
			return health.Result{}, err
		}
	}
	live, err := r.Get(ctx, obj.resource, obj.id)
	if err != nil {
		return health.Result{}, err
	}
	if hook.LastRun.Phase != releasev1.HookPhaseRunning {
		if live, err = r.makeRoom(ctx, hook, obj, live); err != nil {
			return health.Result{}, err
		}
		hook.LastRun = releasev1.HookExecution{StartedAt: time.Now(), Phase: releasev1.HookPhaseRunning}
		if err := r.save(); err != nil {
			return health.Result{}, err
		}
	}
	if r.hookUID == "" || (live == nil && r.OutcomeOf(r.hookUID) == inventory.Interrupted) {
		if live, err = r.Apply(ctx, obj.resource, obj.Object, apply.HelmManager); err != nil {
			return health.Result{}, err
		}
		r.hookUID = live.GetUID()
	}
	return r.progressOf(ctx, hook, obj, live), nil
}

// makeRoom deletes what an earlier run of a hook has left, if its policy says so.
func (r *Run) makeRoom(ctx context.Context, hook *releasev1.Hook, obj hookObject, live *bundle.Object) (*bundle.Object, error) {
	if live == nil {
		return nil, nil
	}
	_, marked := access.MarkOf(live)
	if holder, held := r.Registry.Holder(obj.id, r.Key); held {
		return nil, problem.Stalled(reasons.Conflict, "it belongs to the %s; remove it from one of the two", holder)
	}
	if !marked && !Has(r.id, live) && live.GetAnnotations()[releasev1.HookAnnotation] == "" && r.TakeOver != spokev1.TakeOverAlways {
		return nil, problem.Stalled(reasons.Conflict, "an object of that name exists, and is no hook; delete it, or set takeOver: Always")
	}
	if !deletes(hook, releasev1.HookBeforeHookCreation) && live.GetDeletionTimestamp() == nil {
		return live, nil
	}
	left, err := r.Delete(ctx, obj.resource, live)
	if err == nil && left != nil {
		err = problem.Waiting(reasons.Progressing, "its last run is being deleted")
	}
	return nil, err
}

// progressOf waits only for Jobs and Pods, as Helm does. live is nil if the object is gone.
func (r *Run) progressOf(ctx context.Context, hook *releasev1.Hook, obj hookObject, live *bundle.Object) health.Result {
	result := health.Progressing("it is gone, and the spoke has not seen how it ended")
	switch outcome := r.OutcomeOf(r.hookUID); {
	case !inventory.RunsOnce(obj.Object), outcome == inventory.Succeeded:
		return health.Ready
	case live != nil:
		result = r.Health.Of(ctx, live, obj.resource)
	case outcome == inventory.Failed:
		result = health.Failed("it has failed")
	}
	if result.State == spokev1.StateProgressing && time.Since(hook.LastRun.StartedAt) > r.Timeout {
		return health.Failed("after %s, %s", r.Timeout, result.Message)
	}
	return result
}

// awaitHook returns nil unless a hook of the operation is still running. It starts none.
func (r *Run) awaitHook(ctx context.Context) error {
	for _, hook := range r.Release.Hooks {
		obj, err := r.objectOf(ctx, hook)
		if hook.LastRun.Phase != releasev1.HookPhaseRunning || err != nil {
			continue
		}
		live, err := r.Get(ctx, obj.resource, obj.id)
		if err != nil {
			return r.Explain(err)
		}
		if live != nil && r.progressOf(ctx, hook, obj, live).State == spokev1.StateProgressing {
			return problem.Waiting(reasons.HookRunning, "the hook %s %s of the previous revision has not finished", hook.Kind, hook.Name)
		}
	}
	return nil
}

// deletes reports whether a hook has a deletion policy. Helm never deletes a CRD.
func deletes(hook *releasev1.Hook, policy releasev1.HookDeletePolicy) bool {
	byDefault := len(hook.DeletePolicies) == 0 && policy == releasev1.HookBeforeHookCreation
	return hook.Kind != "CustomResourceDefinition" && (byDefault || slices.Contains(hook.DeletePolicies, policy))
}

func (r *Run) deleteHooks(ctx context.Context, hooks []*releasev1.Hook, policy releasev1.HookDeletePolicy) error {
	for _, hook := range slices.Backward(hooks) {
		if !deletes(hook, policy) {
			continue
		}
		obj, err := r.objectOf(ctx, hook)
		var live *bundle.Object
		if err == nil {
			live, err = r.Get(ctx, obj.resource, obj.id)
		}
		if live != nil {
			_, err = r.Delete(ctx, obj.resource, live)
		}
		if err != nil {
			return fmt.Errorf("deleting the hook %s %s: %w", hook.Kind, hook.Name, r.Explain(err))
		}
	}
	return nil
}
