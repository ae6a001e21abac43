// Package chartrepo is a Helm chart repository on loopback. Helm's own library packages the charts
// and writes the index.
package chartrepo

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/repo/v1"
)

// Repository serves a folder.
type Repository struct {
	*httptest.Server

	dir string

	mu       sync.Mutex
	requests map[string]int
}

// Serve starts a repository, which runs until Close. before, if set, sees each request first, and
// reports whether it has answered it.
func Serve(dir string, before func(http.ResponseWriter, *http.Request) bool) *Repository {
	r := &Repository{dir: dir, requests: map[string]int{}}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.requests[request.URL.Path]++; before == nil || !before(w, request) {
			http.FileServer(http.Dir(dir)).ServeHTTP(w, request)
		}
	}))
	return r
}

// Publish adds a chart, or replaces that version of it. It returns the path of the archive.
func (r *Repository) Publish(chart *chartv2.Chart) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	archive, err := chartutil.Save(chart, r.dir)
	if err != nil {
		return "", err
	}
	index, err := repo.IndexDirectory(r.dir, "")
	if err != nil {
		return "", err
	}
	index.SortEntries()
	return archive, index.WriteFile(filepath.Join(r.dir, "index.yaml"), 0o644)
}

// Requests returns how often a path was asked for.
func (r *Repository) Requests(path string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests[path]
}
