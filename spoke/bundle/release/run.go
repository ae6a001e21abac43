package release

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/inventory"
)

// operation is named as in Helm's hooks and statuses.
type operation string

const (
	install   operation = "install"
	upgrade   operation = "upgrade"
	rollback  operation = "rollback"
	uninstall operation = "delete"
)

// Run is one operation on a release. The caller calls Begin and Before, then writes the objects,
// and then calls After. Each returns nil once its part is done, and may be called again.
type Run struct {
	*history
	Hooks

	// Release is the revision that the operation makes, or for an uninstall the last one.
	Release *releasev1.Release

	operation operation
	input     string

	// stored is true once the revision is in Helm's storage, and begun once it also has the bundle's labels.
	stored, begun bool

	// step counts the hooks that have succeeded, and hookUID is the object of the one that runs.
	step    int
	hookUID types.UID

	// foreign is true until a release that no bundle has had is taken over.
	foreign bool

	// inherited are the objects of a revision that the inventory does not know of.
	inherited []*bundle.Object
}

// resume goes on with the operation that a revision records.
func (r *Run) resume(release *releasev1.Release) {
	r.Release, r.operation, r.stored = release, operation(release.Labels[operationLabel]), true
	r.step, _ = strconv.Atoi(release.Labels[stepLabel])
	r.begun = release.Labels[spokev1.BundleLabel] == r.Key.ID().String() && slices.Contains(r.Inventory().Releases, r.id)
}

// Begun reports whether the release records the operation.
func (r *Run) Begun() bool { return r.begun }

// Pending reports whether the operation has begun, and has neither ended nor failed.
func (r *Run) Pending() bool { return r.begun && r.Release.Info.Status.IsPending() }

// Done reports whether the revision is deployed.
func (r *Run) Done() bool { return r.begun && r.Release.Info.Status == common.StatusDeployed }

// Owns reports whether an object is the release's, as Helm would. A release that is only being
// taken over owns none yet, so the bundle's takeOver decides about each.
func (r *Run) Owns(obj *bundle.Object) bool { return !r.foreign && Has(r.id, obj) }

// Has reports whether an object carries Helm's annotations for a release.
func Has(release inventory.ID, obj *bundle.Object) bool {
	annotations := obj.GetAnnotations()
	return annotations[bundle.ReleaseNameAnnotation] == release.Name && annotations[bundle.ReleaseNamespaceAnnotation] == release.Namespace
}

// Outdated reports whether somebody else has changed the release, as with the helm command.
func (r *Run) Outdated(ctx context.Context) (bool, error) {
	now, err := readHistory(ctx, r.Cluster, r.id)
	if err != nil {
		return false, err
	}
	expected := r.last()
	if r.stored {
		expected.version, expected.status = r.Release.Version, r.Release.Info.Status
	}
	r.history = now
	return now.last().version != expected.version || now.last().status != expected.status, nil
}

// Begin records the operation in a new revision.
func (r *Run) Begin(ctx context.Context) error {
	if r.begun {
		return nil
	}
	if err := r.claim(ctx); err != nil {
		return err
	}
	store := r.storage.Update
	if !r.stored {
		if err := r.endPrevious(ctx); err != nil {
			return err
		}
		if err := r.trim(ctx); err != nil {
			return err
		}
		r.restart(common.Status("pending-" + r.operation))
		info := r.Release.Info
		if info.LastDeployed = time.Now(); info.FirstDeployed.IsZero() {
			info.FirstDeployed = info.LastDeployed
		}
		r.Release.ApplyMethod, store = string(releasev1.ApplyMethodServerSideApply), r.storage.Create
	}
	if err := r.write(store, r.labelled()); err != nil {
		return err
	}
	r.stored, r.begun, r.foreign = true, true, false
	return nil
}

// claim enters the release in the inventory, with the objects that it had before the bundle did.
func (r *Run) claim(ctx context.Context) error {
	inv := r.Inventory()
	if !slices.Contains(inv.Releases, r.id) {
		inv.Releases = append(inv.Releases, r.id)
	}
	for _, obj := range r.inherited {
		resource, err := r.Locate(ctx, obj, r.id.Namespace)
		id := inventory.IDOf(obj)
		_, known := inv.Entries[id]
		if _, held := r.Registry.Holder(id, r.Key); err == nil && !known && !held && r.CheckScope(id) == nil {
			inv.Entries[id] = inventory.Entry{ID: id, Version: resource.Version}
		}
	}
	return r.Save(ctx)
}

// endPrevious closes an operation that has not finished. A hook that it has started may run to its
// end, since the next operation would otherwise delete a migration halfway.
func (r *Run) endPrevious(ctx context.Context) error {
	last := r.last()
	if !last.status.IsPending() && last.status != common.StatusUninstalling {
		return nil
	}
	if last.input != "" {
		release, err := r.load(last.version)
		if err != nil {
			return err
		}
		previous := &Run{history: r.history, Hooks: r.Hooks}
		previous.resume(release)
		if err := previous.awaitHook(ctx); err != nil {
			return err
		}
	}
	if err := r.setStatus(last.version, common.StatusFailed, "Replaced before it finished"); err != nil {
		return err
	}
	r.revisions[len(r.revisions)-1].status = common.StatusFailed
	return nil
}

// restart puts the revision at the first step of the operation.
func (r *Run) restart(status common.Status) {
	r.step = 0
	r.Release.SetStatus(status, r.title()+" under way")
	for _, hook := range r.Release.Hooks {
		hook.LastRun = releasev1.HookExecution{}
	}
}

func (r *Run) title() string {
	return strings.ToUpper(string(r.operation[:1])) + string(r.operation[1:])
}

func (r *Run) labelled() *releasev1.Release {
	r.Release.Labels = labels.Merge(r.Release.Labels, labels.Set{
		spokev1.BundleLabel: r.Key.ID().String(), inputLabel: fmt.Sprint(r.input, "-", r.Release.Version),
		operationLabel: string(r.operation), stepLabel: strconv.Itoa(r.step),
	})
	return r.Release
}

func (r *Run) save() error { return r.write(r.storage.Update, r.labelled()) }

// HasHooksBefore reports whether a revision that is not deployed yet has hooks that precede its objects.
func (r *Run) HasHooksBefore() bool {
	return (!r.stored || r.Release.Info.Status != common.StatusDeployed) && len(r.hooksFor("pre-")) > 0
}

// Before runs the hooks that precede the objects.
func (r *Run) Before(ctx context.Context) error {
	if r.Done() {
		return nil
	}
	return r.runHooks(ctx, r.hooksFor("pre-"), 0)
}

// After runs the hooks that follow the objects, and marks the revision as deployed.
func (r *Run) After(ctx context.Context) error {
	if r.Done() {
		return nil
	}
	if err := r.runHooks(ctx, r.hooksFor("post-"), len(r.hooksFor("pre-"))); err != nil || r.operation == uninstall {
		return err
	}
	for _, earlier := range r.revisions {
		if earlier.status == common.StatusDeployed && earlier.version != r.Release.Version {
			if err := r.setStatus(earlier.version, common.StatusSuperseded, ""); err != nil {
				return err
			}
		}
	}
	r.Release.SetStatus(common.StatusDeployed, r.title()+" complete")
	return r.save()
}

// Fail marks an operation that has stalled as failed, so that the release is not locked. It can still go on.
func (r *Run) Fail(message string) error {
	if !r.Pending() {
		return nil
	}
	r.Release.SetStatus(common.StatusFailed, message)
	return r.save()
}

// Uninstall returns the operation that removes one of a bundle's releases, or nil if it has no hook to
// run. The caller deletes the objects, and calls Forget at the end.
func Uninstall(ctx context.Context, cluster *apply.Cluster, id inventory.ID, hooks Hooks) (*Run, error) {
	h, err := readHistory(ctx, cluster, id)
	if err != nil {
		return nil, err
	}
	last := h.last()
	// The hooks of a release that was never deployed would lack what they need.
	if !h.installed() || last.bundle != cluster.Key.ID().String() || (last.operation != uninstall && !slices.ContainsFunc(h.revisions, revision.wasDeployed)) {
		return nil, nil
	}
	run := &Run{history: h, Hooks: hooks, input: "none"}
	if last.operation != uninstall {
		if err := run.endPrevious(ctx); err != nil {
			return nil, err
		}
	}
	release, err := h.load(last.version)
	if err != nil {
		return nil, err
	}
	if run.resume(release); last.operation == uninstall {
		return run, nil
	}
	run.operation, release.Info.Deleted = uninstall, time.Now()
	run.restart(common.StatusUninstalling)
	return run, run.save()
}
