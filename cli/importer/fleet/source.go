package fleet

import (
	"strings"

	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// Source is what a fleet.yaml deploys.
type Source int

// The sources.
const (
	// Chart is a chart in a repository.
	Chart Source = iota
	// Manifests are the plain objects in the file's folder.
	Manifests
	// Unreadable is a chart or a Kustomization in Git, or an archive.
	Unreadable
)

// SourceOf returns what a fleet.yaml deploys, and accounts for no field.
func SourceOf(o *manifest.Object) Source {
	repo, chart := manifest.Peek[string](o.At("helm", "repo")), manifest.Peek[string](o.At("helm", "chart"))
	switch repository, _ := address(repo, chart); {
	case repository != "":
		return Chart
	case repo+chart != "" || manifest.Peek[string](o.At("kustomize", "dir")) != "" || o.Folder.Has("Chart.yaml") || o.Folder.Has("kustomization.yaml"):
		return Unreadable
	default:
		return Manifests
	}
}

// address returns where a chart is, or nothing if it is in no repository. An OCI URL in either field names the chart itself.
func address(repo, chart string) (repository, name string) {
	switch {
	case strings.HasPrefix(chart, "oci://"):
		return bundles.SplitChartURL(chart)
	case strings.HasPrefix(repo, "oci://") && chart == "":
		return bundles.SplitChartURL(repo)
	case repo == "" || chart == "":
		return "", ""
	default:
		return repo, chart
	}
}
