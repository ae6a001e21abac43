package apply

import (
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/labels"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
)

// MarkChart names on a CRD the chart from whose crds/ it comes.
func MarkChart(crd *bundle.Object, name, version string) {
	crd.SetAnnotations(labels.Merge(crd.GetAnnotations(), labels.Set{spokev1.ChartAnnotation: name + "@" + version}))
}

// compareCharts reports whether a CRD on the cluster comes from the same chart as the wanted one,
// and if so whether from a newer version.
func compareCharts(live, want *bundle.Object) (same, newer bool) {
	chartOf := func(crd *bundle.Object) (string, *semver.Version) {
		name, version, _ := strings.Cut(crd.GetAnnotations()[spokev1.ChartAnnotation], "@")
		parsed, _ := semver.NewVersion(version)
		return name, parsed
	}
	liveName, liveVersion := chartOf(live)
	wantName, wantVersion := chartOf(want)
	same = liveName == wantName && liveVersion != nil && wantVersion != nil
	return same, same && liveVersion.GreaterThan(wantVersion)
}

// isSuperseded reports whether a newer version of the chart has upgraded a CRD. Going back would
// drop fields and versions in which objects may be stored by now.
func (it *item) isSuperseded(live *bundle.Object) bool {
	_, newer := compareCharts(live, it.want)
	return it.shared && newer
}
