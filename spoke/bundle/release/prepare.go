package release

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	chartcommon "helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

// Request is the release that a bundle wants.
type Request struct {
	ID    inventory.ID
	Chart *bundle.Chart

	// Input identifies the chart, its values and its patches. It must be the same in every
	// version of Hubward, or an upgrade of the spoke would upgrade every release.
	Input   names.Digest
	Patched bool

	// Render is called unless a stored revision will do.
	Render func(chartcommon.ReleaseOptions) (*releasev1.Release, error)

	Hooks
}

// Prepare returns the operation that brings a release to what is requested. That may be one which
// is under way or done. It writes nothing.
func Prepare(ctx context.Context, cluster *apply.Cluster, request Request) (*Run, error) {
	if holder, held := cluster.Registry.Holder(request.ID, cluster.Key); held {
		return nil, problem.Stalled(reasons.Conflict, "the %s belongs to the %s; set another chart.releaseName", request.ID, holder)
	}
	h, err := readHistory(ctx, cluster, request.ID)
	if err != nil {
		return nil, err
	}
	run, last := &Run{history: h, Hooks: request.Hooks, input: request.Input.String()}, h.last()
	if !h.installed() {
		return run, run.render(request, install, nil)
	}
	previous, err := h.load(last.version)
	if err != nil {
		return nil, err
	}
	run.foreign = last.bundle == "" && !slices.Contains(cluster.Inventory().Releases, request.ID)
	if err := run.checkFree(previous); err != nil {
		return nil, err
	}
	if !slices.Contains(cluster.Inventory().Releases, request.ID) || last.input == "" {
		if run.inherited, err = bundle.ReleaseObjects(previous); err != nil {
			return nil, err
		}
	}
	return run, run.follow(previous, request, cluster.Inventory().Ready == request.Input)
}

// follow chooses the operation that comes after a release's last revision. wasReady is true if the
// bundle was last ready with this very request.
func (r *Run) follow(previous *releasev1.Release, request Request, wasReady bool) (err error) {
	switch last, good := r.last(), r.lastGood(request.Input); {
	case last.input == r.input && last.operation != uninstall && last.status != common.StatusSuperseded:
		r.resume(previous)
	case last.bundle == "" && last.status == common.StatusDeployed && request.isMetBy(previous):
		// Rendering it again could restart its pods, with a new random value.
		r.Release, r.operation, r.stored = previous, upgrade, true
	case good.version != 0 && wasReady:
		// Whatever came after that revision never became healthy. Its render has the passwords that are in use.
		if r.Release, err = r.load(good.version); err == nil {
			r.Release.Version, r.operation = last.version+1, rollback
		}
	case last.operation == install && r.stoppedInHooks(previous):
		err = r.render(request, install, nil)
	default:
		err = r.render(request, upgrade, previous)
	}
	return err
}

// stoppedInHooks reports whether an operation never reached its objects. If it did, they may be in
// use, and a second install would replace the passwords that its hooks made.
func (r *Run) stoppedInHooks(release *releasev1.Release) bool {
	previous := &Run{history: r.history}
	previous.resume(release)
	return previous.step < len(previous.hooksFor("pre-"))
}

// checkFree returns a problem if the release is somebody else's, or if the helm command is at work on it.
func (r *Run) checkFree(previous *releasev1.Release) error {
	if r.foreign && r.TakeOver != spokev1.TakeOverIfSame && r.TakeOver != spokev1.TakeOverAlways {
		return problem.Stalled(reasons.Conflict, "the %s exists, and this bundle did not install it; set takeOver to IfSame or Always", r.id)
	}
	last, began := r.last(), previous.Info.LastDeployed
	busy := last.status.IsPending() && last.input == ""
	if last.status == common.StatusUninstalling && last.operation != uninstall {
		busy, began = true, previous.Info.Deleted
	}
	if busy && time.Since(began) < r.Timeout {
		return problem.Waiting(reasons.ReleaseBusy, "the %s is %s by somebody else, who has until %s", r.id, last.status, began.Add(r.Timeout).UTC().Format(time.RFC3339))
	}
	return nil
}

// isMetBy reports whether a release that the helm command made has the same chart and values.
func (request Request) isMetBy(release *releasev1.Release) bool {
	wants, values := request.Chart.Metadata(), request.Chart.Values()
	if request.Patched || release.Chart == nil || release.Chart.Metadata == nil {
		return false
	}
	// Flux adds a digest to the version of a chart from a registry.
	has := release.Chart.Metadata
	hasVersion, _, _ := strings.Cut(has.Version, "+")
	return has.Name == wants.Name && (has.Version == wants.Version || hasVersion == wants.Version) && (len(values)+len(release.Config) == 0 || reflect.DeepEqual(values, release.Config))
}

func (r *Run) render(request Request, op operation, previous *releasev1.Release) (err error) {
	r.operation = op
	r.Release, err = request.Render(chartcommon.ReleaseOptions{
		Name: r.id.Name, Namespace: r.id.Namespace, Revision: r.last().version + 1, IsInstall: op == install, IsUpgrade: op == upgrade,
	})
	if err == nil && previous != nil {
		r.Release.Info.FirstDeployed, r.Release.Labels = previous.Info.FirstDeployed, previous.Labels
	}
	return err
}
