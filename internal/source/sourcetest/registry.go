package sourcetest

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"

	"github.com/hubward/hubward/internal/source"
)

// Registry is as much of an OCI registry as a pull and a push need. The zero value is empty.
type Registry struct {
	// stored has manifests and blobs, by the paths of their URLs.
	stored sync.Map
}

// Layer is a layer of an artifact.
type Layer struct {
	MediaType string
	Content   []byte
}

// Add stores an artifact, and returns the digest of its manifest.
func (r *Registry) Add(repository, tag string, layers ...Layer) string {
	manifest := ocispec.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, Config: ocispec.DescriptorEmptyJSON}
	for _, layer := range layers {
		manifest.Layers = append(manifest.Layers, content.NewDescriptorFromBytes(layer.MediaType, layer.Content))
		r.Set("/v2/"+repository+"/blobs/"+source.Digest(layer.Content), layer.Content)
	}
	data, err := json.Marshal(manifest)
	must(err)
	r.Set("/v2/"+repository+"/manifests/"+tag, data)
	r.Set("/v2/"+repository+"/manifests/"+source.Digest(data), data)
	return source.Digest(data)
}

// Set stores what is served at a path.
func (r *Registry) Set(path string, data []byte) { r.stored.Store(path, data) }

// Get returns what is served at a path, or nil.
func (r *Registry) Get(path string) []byte {
	stored, _ := r.stored.Load(path)
	data, _ := stored.([]byte)
	return data
}

var route = regexp.MustCompile(`^(/v2/.+)/(manifests|blobs|tags)/(.*)$`)

// ServeHTTP implements http.Handler.
func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	parts, data := route.FindStringSubmatch(request.URL.Path), r.Get(request.URL.Path)
	switch {
	case parts == nil:
		http.NotFound(w, request)
	case request.Method == http.MethodPost:
		w.Header().Set("Location", parts[1]+"/blobs/uploads/1")
		w.WriteHeader(http.StatusAccepted)
	case request.Method == http.MethodPut:
		data, _ = io.ReadAll(request.Body)
		r.Set(request.URL.Path, data)
		r.Set(parts[1]+"/"+parts[2]+"/"+source.Digest(data), data)
		w.WriteHeader(http.StatusCreated)
	case parts[2] == "tags":
		_ = json.NewEncoder(w).Encode(map[string][]string{"tags": r.tags(parts[1])})
	case data == nil:
		http.NotFound(w, request)
	default:
		if parts[2] == "manifests" {
			w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
			w.Header().Set("Docker-Content-Digest", source.Digest(data))
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data)
	}
}

func (r *Registry) tags(repository string) (tags []string) {
	for path := range r.stored.Range {
		if tag, ok := strings.CutPrefix(path.(string), repository+"/manifests/"); ok && !strings.Contains(tag, ":") {
			tags = append(tags, tag)
		}
	}
	return tags
}

// WithLogin returns a handler that asks for a username and a password.
func WithLogin(username, password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gotName, gotPassword, _ := r.BasicAuth(); gotName != username || gotPassword != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
