package release

import (
	"fmt"
	"io/fs"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/hubward/hubward/charts"
)

// Embedded returns the chart "hub" or "spoke" that this program was built with.
func Embedded(side string) (*chart.Chart, error) {
	var files []*archive.BufferedFile
	err := fs.WalkDir(charts.FS, side, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := charts.FS.ReadFile(path)
		files = append(files, &archive.BufferedFile{Name: strings.TrimPrefix(path, side+"/"), Data: data})
		return err
	})
	if err != nil {
		return nil, err
	}
	return loader.LoadFiles(files)
}

// SpokeChart returns the spoke's chart from a folder or an archive, or the
// embedded one if path is empty.
func SpokeChart(path string) (*chart.Chart, error) {
	if path == "" {
		return Embedded("spoke")
	}
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, fmt.Errorf("reading the chart %s: %w", path, err)
	}
	if loaded.Name() != Name {
		return nil, fmt.Errorf("%s is the chart %s, not %s", path, loaded.Name(), Name)
	}
	return loaded, nil
}
