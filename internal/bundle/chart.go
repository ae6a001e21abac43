package bundle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/yamltext"
)

// The annotations by which Helm knows an object as a release's.
const (
	ReleaseNameAnnotation      = "meta.helm.sh/release-name"
	ReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

const hookAnnotation = releasev1.HookAnnotation

// Chart is a chart with its values.
type Chart struct {
	chart  *chartv2.Chart
	values map[string]any
}

// ReleaseName returns the name of a bundle's Helm release.
func ReleaseName(bundleName string, chart *spokev1.Chart) string {
	return cmp.Or(chart.ReleaseName, bundleName)
}

// ValuesKey returns the key of a Secret that holds values.
func ValuesKey(from spokev1.ValuesSource) string { return cmp.Or(from.Key, "values.yaml") }

// LoadChart reads a chart's archive. valuesFrom has the content of each of spec.ValuesFrom.
func LoadChart(spec *spokev1.Chart, packed []byte, valuesFrom [][]byte) (*Chart, error) {
	values := map[string]any{}
	for i, file := range valuesFrom {
		parsed, err := loader.LoadValues(bytes.NewReader(file))
		if err != nil {
			// The parser's error may quote the Secret.
			return nil, fmt.Errorf("chart.valuesFrom[%d] is not a YAML map", i)
		}
		values = loader.MergeMaps(values, parsed)
	}
	if spec.Values != nil {
		parsed, err := loader.LoadValues(bytes.NewReader(spec.Values.Raw))
		if err != nil {
			return nil, fmt.Errorf("chart.values: %w", err)
		}
		values = loader.MergeMaps(values, parsed)
	}

	if err := source.Check(packed); err != nil {
		return nil, err
	}
	files, err := archive.LoadArchiveFiles(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("reading the chart: %w", err)
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		return nil, fmt.Errorf("reading the chart: %w", err)
	}
	if err := errors.Join(checkInstallable(chart), checkSchemas(chart)); err != nil {
		return nil, err
	}
	return &Chart{chart: chart, values: values}, chartutil.ProcessDependencies(chart, values)
}

func checkInstallable(chart *chartv2.Chart) error {
	if chart.Metadata.Type == "library" {
		return errors.New("a library chart cannot be installed")
	}
	for _, dependency := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(), func(c *chartv2.Chart) bool { return c.Name() == dependency.Name }) {
			return fmt.Errorf("the chart was packaged without its dependency %s; run helm dependency build first", dependency.Name)
		}
	}
	return nil
}

// Metadata returns the chart's Chart.yaml.
func (c *Chart) Metadata() *chartv2.Metadata { return c.chart.Metadata }

// Values returns the values that the bundle gives.
func (c *Chart) Values() map[string]any { return c.values }

// CRDs returns the objects in the crds/ folders of the chart, and of the subcharts that are enabled.
func (c *Chart) CRDs() (objects []*Object, _ error) {
	for _, file := range c.chart.CRDObjects() {
		parsed, err := Parse(file.File.Data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Filename, err)
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

// Target is the release and the cluster for which a chart is rendered.
type Target struct {
	common.ReleaseOptions

	// Capabilities are the cluster's. If nil, Helm's defaults stand in.
	Capabilities *common.Capabilities

	// Config is the identity with which templates look objects up. If nil, they find none.
	Config *rest.Config
}

// Render returns a release that has no status yet. Its chart has no files, which nothing
// reads from a release, and which would fill the 1 MiB of its Secret.
func (c *Chart) Render(ctx context.Context, target Target, patchSpecs []spokev1.BundlePatch) (*releasev1.Release, error) {
	if err := chartutil.ValidateReleaseName(target.Name); err != nil {
		return nil, fmt.Errorf("%s cannot name a Helm release; set chart.releaseName to at most 53 characters", target.Name)
	}
	files, err := c.execute(ctx, target)
	if err != nil {
		return nil, err
	}
	release := &releasev1.Release{
		Name: target.Name, Namespace: target.Namespace, Version: target.Revision, Config: c.values,
		Chart: &chartv2.Chart{Metadata: c.chart.Metadata, Lock: c.chart.Lock, Values: c.chart.Values},
		Info:  &releasev1.Info{Notes: files[path.Join(c.chart.Name(), "templates", "NOTES.txt")]},
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	if err := patchFiles(files, patchSpecs, target.Namespace); err != nil {
		return nil, err
	}
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, err
	}
	var manifest strings.Builder
	for _, m := range manifests {
		fmt.Fprintf(&manifest, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	release.Hooks, release.Manifest = hooks, manifest.String()

	objects, err := ReleaseObjects(release)
	if err != nil {
		return nil, err
	}
	if err := checkCount(len(objects) + len(c.chart.CRDObjects())); err != nil {
		return nil, err
	}
	return release, nil
}

// execute returns the text of each template.
func (c *Chart) execute(ctx context.Context, target Target) (map[string]string, error) {
	capabilities := cmp.Or(target.Capabilities, common.DefaultCapabilities)
	needs, has := c.chart.Metadata.KubeVersion, capabilities.KubeVersion.String()
	if needs != "" && !chartutil.IsCompatibleRange(needs, has) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", needs, has)
	}
	values, err := commonutil.ToRenderValues(c.chart, c.values, target.ReleaseOptions, capabilities)
	if err != nil {
		return nil, err
	}
	var renderer engine.Engine
	if target.Config != nil {
		renderer = engine.New(target.Config)
	}
	return renderer.RenderWithContext(ctx, c.chart, values)
}

// patchFiles rewrites the rendered templates that have an object which a patch selects.
func patchFiles(files map[string]string, specs []spokev1.BundlePatch, namespace string) error {
	patches, err := compilePatches(specs, namespace)
	if err != nil || len(patches) == 0 {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		objects, err := Parse([]byte(files[name]))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		objects, changed, err := patches.apply(objects)
		if err != nil {
			return err
		} else if !changed {
			continue
		}
		files[name] = ""
		for _, obj := range objects {
			data, err := yamltext.Marshal(obj.Object)
			if err != nil {
				return err
			}
			files[name] += "---\n" + string(data)
		}
	}
	return patches.checkUsed()
}

// ReleaseObjects returns a release's objects, other than its hooks, with the label and the
// annotations by which Helm knows them as the release's.
func ReleaseObjects(release *releasev1.Release) ([]*Object, error) {
	objects, err := Parse([]byte(release.Manifest))
	if err != nil {
		return nil, fmt.Errorf("reading what the chart renders: %w", err)
	}
	for _, obj := range objects {
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{"app.kubernetes.io/managed-by": "Helm"}))
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{ReleaseNameAnnotation: release.Name, ReleaseNamespaceAnnotation: release.Namespace}))
	}
	return objects, nil
}
