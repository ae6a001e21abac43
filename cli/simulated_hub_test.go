package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/internal/access"
)

// simulatedAPI is an API server that has fixed answers, for what a real one cannot be made to do.
type simulatedAPI struct {
	// kinds are by group and version, and answers by path.
	kinds   map[string][]metav1.APIResource
	answers map[string]http.HandlerFunc
}

func newAPI() *simulatedAPI {
	api := &simulatedAPI{kinds: map[string][]metav1.APIResource{}, answers: map[string]http.HandlerFunc{"/version": answer("{}")}}
	return api.serve("v1", "Pod", true, "po")
}

func (a *simulatedAPI) serve(groupVersion, kind string, namespaced bool, shortNames ...string) *simulatedAPI {
	singular := strings.ToLower(kind)
	a.kinds[groupVersion] = append(a.kinds[groupVersion], metav1.APIResource{
		Name: strings.Replace(singular+"s", "policys", "policies", 1), SingularName: singular, Kind: kind, Namespaced: namespaced, ShortNames: shortNames, Categories: []string{"all"},
	})
	return a
}

func (a *simulatedAPI) at(path string, handler http.HandlerFunc) *simulatedAPI {
	a.answers[path] = handler
	return a
}

func (a *simulatedAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	groupVersion := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/apis/"), "/api/")
	switch {
	case a.answers[r.URL.Path] != nil:
		a.answers[r.URL.Path](w, r)
	case r.URL.Path == "/api":
		answer("versions: [v1]")(w, r)
	case r.URL.Path == "/apis":
		var list metav1.APIGroupList
		for _, known := range slices.Sorted(maps.Keys(a.kinds)) {
			if group, version, isNamed := strings.Cut(known, "/"); isNamed {
				only := metav1.GroupVersionForDiscovery{GroupVersion: known, Version: version}
				list.Groups = append(list.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only})
			}
		}
		_ = json.NewEncoder(w).Encode(list)
	case a.kinds[groupVersion] != nil:
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{GroupVersion: groupVersion, APIResources: a.kinds[groupVersion]})
	default:
		refuse(http.StatusNotFound, "not found")(w, r)
	}
}

func answer(document string) http.HandlerFunc {
	data, err := yaml.YAMLToJSON([]byte(document))
	if err != nil {
		panic(err)
	}
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

func refuse(code int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code), Message: message})
	}
}

// simulatedHub passes requests on to its clusters. A cluster's name up to its first dash is its label region.
type simulatedHub struct {
	*simulatedAPI

	t          *testing.T
	kubeconfig string

	mu       sync.Mutex
	requests []string
}

func newHub(t *testing.T, clusters map[string]http.Handler) *simulatedHub {
	hub := &simulatedHub{simulatedAPI: newAPI(), t: t, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	spokes := "apiVersion: hub.hubward.dev/v1alpha1\nkind: SpokeList\nitems:\n"
	for name := range clusters {
		region, _, _ := strings.Cut(name, "-")
		spokes += fmt.Sprintf("- metadata: {name: %s, labels: {region: %s}}\n", name, region)
	}
	hub.serve("hub.hubward.dev/v1alpha1", "Spoke", false).serve("hub.hubward.dev/v1alpha1", "RecommendationPolicy", false).serve(access.GroupVersion.String(), "Cluster", false).
		at("/apis/hub.hubward.dev/v1alpha1/spokes", answer(spokes))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hub.mu.Lock()
		hub.requests = append(hub.requests, r.Method+" "+r.URL.RequestURI())
		hub.mu.Unlock()
		for name, cluster := range clusters {
			if prefix := access.Server("", name); strings.HasPrefix(r.URL.Path, prefix+"/") {
				http.StripPrefix(prefix, cluster).ServeHTTP(w, r)
				return
			}
		}
		hub.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	NewWithT(t).Expect(os.WriteFile(hub.kubeconfig, fmt.Appendf(nil,
		"{current-context: hub, contexts: [{name: hub, context: {cluster: hub}}], clusters: [{name: hub, cluster: {server: %q}}], apiVersion: v1, kind: Config}", server.URL), 0o600)).To(Succeed())
	return hub
}

func (h *simulatedHub) requested() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.requests)
}

// result is how a command ended. Runs of spaces in Out are single ones.
type result struct {
	Code     int
	Out, Err string
}

func (h *simulatedHub) run(line string, more ...string) result {
	var out, errs strings.Builder
	root := New(slices.Concat(strings.Fields("hubward "+line), more, []string{"--kubeconfig", h.kubeconfig})...)
	root.SetOut(&out)
	root.SetErr(command.Stderr(root, &errs))
	root.SetIn(strings.NewReader(""))
	var r result
	if err := root.ExecuteContext(h.t.Context()); err != nil {
		r.Code = command.ExitCode(err)
	}
	for line := range strings.Lines(out.String()) {
		r.Out += strings.Join(strings.FieldsFunc(line, func(c rune) bool { return c == ' ' || c == '\n' }), " ") + "\n"
	}
	r.Err = errs.String()
	return r
}

func fail(code int, message string) OmegaMatcher {
	return And(HaveField("Code", code), HaveField("Err", ContainSubstring(message)))
}
