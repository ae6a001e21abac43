package dashboard

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"

	"k8s.io/client-go/rest"
)

//go:embed web
var embedded embed.FS

// The system's table of MIME types may be wrong about these, and a browser then refuses
// the files.
var contentTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

// minPause is the least time between two events.
const minPause = 250 * time.Millisecond

func routes(hub *rest.Config, current func() *snapshot) http.Handler {
	web, _ := fs.Sub(embedded, "web") // The name is valid.
	files := http.FileServerFS(web)

	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if contentType, ok := contentTypes[path.Ext(r.URL.Path)]; ok {
			w.Header().Set("Content-Type", contentType)
		}
		files.ServeHTTP(w, r)
	})
	mux.HandleFunc("/api/events", func(w http.ResponseWriter, r *http.Request) { stream(w, r, current) })
	mux.HandleFunc("/api/clusters/{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(current().detail(r.PathValue("name"))) // It fails only if the page has been closed.
	})
	mux.HandleFunc("/api/clusters/{name}/nodes", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(viewNodes(r.Context(), hub, r.PathValue("name"))) // As above.
	})
	return mux
}

// stream sends an event for each snapshot, with the sections that have changed. An event
// with no section still tells the page to ask for its cluster's detail again.
func stream(w http.ResponseWriter, r *http.Request, current func() *snapshot) {
	w.Header().Set("Content-Type", "text/event-stream")
	var sent map[string]json.RawMessage
	for {
		began := time.Now()
		s, changed := current(), map[string]json.RawMessage{}
		for name, section := range s.sections {
			if !bytes.Equal(section, sent[name]) {
				changed[name] = section
			}
		}
		sent = s.sections
		event, err := json.Marshal(changed)
		if err == nil {
			_, err = fmt.Fprintf(w, "retry: 1000\ndata: %s\n\n", event)
		}
		if err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}

		// The pause keeps a large, busy fleet from taking more than a fifth of a core.
		pause := time.After(max(minPause, 4*time.Since(began)))
		select {
		case <-r.Context().Done():
			return
		case <-s.fresh.Done():
			<-pause
		}
	}
}
