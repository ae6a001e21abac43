package sourcetest

import (
	"fmt"
	"net/http"
	"path"
	"strings"
)

// Repository serves the versions of one chart, with their index, under any folder.
func Repository(chart string, versions map[string][]byte) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file := path.Base(r.URL.Path)
		switch archive := versions[strings.TrimSuffix(strings.TrimPrefix(file, chart+"-"), ".tgz")]; {
		case file == "index.yaml":
			fmt.Fprintf(w, "apiVersion: v1\nentries:\n  %s:\n", chart)
			for version := range versions {
				fmt.Fprintf(w, "  - version: %s\n    urls: [%s-%[1]s.tgz]\n", version, chart)
			}
		case archive == nil:
			http.NotFound(w, r)
		default:
			_, _ = w.Write(archive)
		}
	})
}
