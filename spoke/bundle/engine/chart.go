package engine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	chartcommon "helm.sh/helm/v4/pkg/chart/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
	"github.com/hubward/hubward/spoke/bundle/release"
)

// releaseInput is what a release is rendered from. Its digest is stored, so no field may be
// added that an existing release would have.
type releaseInput struct {
	Release inventory.ID          `json:"release"`
	Chart   string                `json:"chart"`
	Values  map[string]any        `json:"values,omitempty"`
	Patches []spokev1.BundlePatch `json:"patches,omitempty"`
}

func releaseOf(b spokev1.AnyBundle) inventory.ID {
	return inventory.ReleaseID(b.GetTargetNamespace(), bundle.ReleaseName(b.GetName(), b.GetBundleSpec().Chart))
}

// planChart fills in a chart's version and operation, and returns its objects.
func (s *syncer) planChart(ctx context.Context, p *plan, archive []byte, hooks release.Hooks, opts apply.Options, blocked bool) (objects apply.Objects, _ error) {
	spec, id := s.bundle.GetBundleSpec(), releaseOf(s.bundle)
	valuesFrom, err := s.valuesFrom(ctx)
	if err != nil {
		return objects, err
	}
	var chart *bundle.Chart
	digest := s.target.Inventory().Source.Digest
	if err := s.render(ctx, names.DigestOf(fmt.Sprint(digest, s.bundle.GetGeneration())), func() (err error) {
		if chart, err = bundle.LoadChart(spec.Chart, archive, valuesFrom); err == nil {
			objects.Shared, err = chart.CRDs()
		}
		return err
	}); err != nil {
		return objects, err
	}
	for _, crd := range objects.Shared {
		apply.MarkChart(crd, chart.Metadata().Name, chart.Metadata().Version)
	}
	if p.version, err = names.DigestOfJSON(releaseInput{id, digest, chart.Values(), spec.Patches}); err != nil {
		return objects, err
	}

	// A bundle that has the release, and is being deleted, leaves it for this one.
	s.registry.AlsoWant(s.target.Key, id)
	p.run, err = release.Prepare(ctx, s.target, release.Request{
		ID: id, Chart: chart, Input: p.version, Patched: len(spec.Patches) > 0, Hooks: hooks,
		Render: func(options chartcommon.ReleaseOptions) (rendered *releasev1.Release, err error) {
			if p.provisional = blocked; !blocked {
				if err := s.installMissingCRDs(ctx, objects.Shared, opts); err != nil {
					return nil, err
				}
			}
			target := bundle.Target{ReleaseOptions: options, Config: s.target.Config}
			if target.Capabilities, err = s.capabilities(ctx); err != nil {
				return nil, err
			}
			err = s.render(ctx, p.version, func() (err error) {
				rendered, err = chart.Render(ctx, target, spec.Patches)
				return err
			})
			return rendered, err
		},
	})
	if err != nil {
		return objects, err
	}
	p.started = p.run.Begun()
	if objects.Rest, err = bundle.ReleaseObjects(p.run.Release); err != nil {
		return objects, problem.Stalled(reasons.RenderFailed, "%w", err)
	}
	return objects, nil
}

// installMissingCRDs comes before a render, as in Helm, so that templates find the chart's own kinds.
// Those that exist are upgraded only once the new version has passed its dry run.
func (s *syncer) installMissingCRDs(ctx context.Context, crds []*bundle.Object, opts apply.Options) error {
	isMissing := func(gvk schema.GroupVersionKind) bool {
		_, err := s.kinds.LookupAnyVersion(ctx, gvk)
		return errors.Is(err, access.ErrUnknownKind)
	}
	missing := slices.DeleteFunc(slices.Clone(crds), func(crd *bundle.Object) bool { return !slices.ContainsFunc(bundle.KindsOf(crd), isMissing) })
	if len(missing) == 0 {
		return nil
	}
	set, err := apply.NewSet(s.target, opts, apply.Objects{Shared: missing}, nil)
	if err != nil {
		return err
	}
	if _, err := set.Locate(ctx); err != nil {
		return err
	}
	if err := set.Check(ctx); err != nil {
		return err
	}
	return set.ApplyEarly(ctx)
}

// capabilities describes the cluster as Helm does. A broken aggregated API only lacks its kinds.
func (s *syncer) capabilities(ctx context.Context) (*chartcommon.Capabilities, error) {
	version, err := s.kinds.Discovery.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's version: %w", err)
	}
	groups, resources, err := s.kinds.Discovery.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("discovering the cluster's kinds: %w", err)
	}
	served := sets.New[string]()
	for _, group := range groups {
		for _, v := range group.Versions {
			served.Insert(v.GroupVersion)
		}
	}
	for _, list := range resources {
		for _, resource := range list.APIResources {
			served.Insert(path.Join(list.GroupVersion, resource.Kind))
		}
	}
	return &chartcommon.Capabilities{
		KubeVersion: chartcommon.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor},
		APIVersions: sets.List(served),
		HelmVersion: chartcommon.DefaultCapabilities.HelmVersion,
	}, nil
}
