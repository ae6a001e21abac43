package fetch_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/fetch"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

// server records what it is asked.
type server struct {
	*httptest.Server

	mu            sync.Mutex
	paths, logins []string
}

func serve(t *testing.T, handler http.Handler) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.paths = append(s.paths, r.URL.Path)
		if login := r.Header.Get("Authorization"); login != "" {
			s.logins = append(s.logins, login)
		}
		s.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) oci(path string) string { return "oci://" + s.Listener.Addr().String() + path }

func always(body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
}

// indexOf serves an index with one address for web 1.0.0, and leaves other paths to rest.
func indexOf(address string, rest http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/index.yaml", always("entries: {web: [{version: 1.0.0, urls: ['"+address+"']}]}"))
	mux.Handle("/", rest)
	return mux
}

func secret(pairs ...string) fetch.Options {
	s := &corev1.Secret{Data: map[string][]byte{}}
	s.Name = "login"
	for i := 0; i < len(pairs); i += 2 {
		s.Data[pairs[i]] = []byte(pairs[i+1])
	}
	return fetch.Options{Credentials: s}
}

var (
	web        = sourcetest.Chart("web", "1.0.0", nil)
	repository = sourcetest.Repository("web", map[string][]byte{"1.0.0": web})
	login      = secret("username", "fleet", "password", "open-sesame\n")
)

func chartAt(url string) source.Ref { return source.Ref{URL: url, Chart: "web", Version: "1.0.0"} }

func failsWith(text string) OmegaMatcher { return MatchError(ContainSubstring(text)) }

func TestVersionsAndRanges(t *testing.T) {
	versions, registry := map[string][]byte{}, &sourcetest.Registry{}
	for _, version := range []string{"1.2.0", "1.10.0", "1.9.0+build.5", "v2.0.0", "2.1.0-rc.1", "latest"} {
		versions[version] = sourcetest.Chart("web", version, nil)
		registry.Add("charts/web", strings.ReplaceAll(version, "+", "_"), sourcetest.Layer{Content: versions[version]})
	}
	for kind, url := range map[string]string{"index": serve(t, sourcetest.Repository("web", versions)).URL, "registry": serve(t, registry).oci("/charts")} {
		for wanted, want := range map[string]string{
			"1.2.0": "1.2.0", "1.x": "1.10.0", "~1.9": "1.9.0+build.5", "1.9.0+build.5": "1.9.0+build.5", "*": "v2.0.0", "2.0.0": "v2.0.0", "v1.2.0": "1.2.0",
			">=2.1.0-0": "2.1.0-rc.1", "2.1.0-rc.1": "2.1.0-rc.1", "latest": "latest", "3.x": "", "1.2.1": "", "newest": "",
		} {
			t.Run(kind+" "+wanted, func(t *testing.T) {
				archive, err := fetch.Archive(t.Context(), source.Ref{URL: url, Chart: "web", Version: wanted}, fetch.Options{})
				if want == "" {
					NewWithT(t).Expect(err).To(failsWith("no such version; its newest is 2.1.0-rc.1"))
				} else {
					NewWithT(t).Expect(archive, err).To(Equal(versions[want]))
				}
			})
		}
	}
}

func TestARepositorysLogin(t *testing.T) {
	g := NewWithT(t)
	s := serve(t, sourcetest.WithLogin("fleet", "open-sesame", repository))
	g.Expect(fetch.Archive(t.Context(), chartAt(s.URL), login)).To(Equal(web))
	docker := secret(corev1.DockerConfigJsonKey, `{"auths": {"`+s.URL+`/v1/": {"auth": "ZmxlZXQ6b3Blbi1zZXNhbWU="}}}`)
	g.Expect(fetch.Archive(t.Context(), chartAt(s.URL), docker)).To(Equal(web))

	for want, opts := range map[string]fetch.Options{
		"401 Unauthorized; check credentialsSecretRef": {},
		"answers 401":                          secret("username", "fleet", "password", "hunter2"),
		"needs the keys username and password": secret("token", "hunter2"),
		"is not a Docker configuration":        secret(corev1.DockerConfigJsonKey, "hunter2"),
		"has no login for 127.0.0.1":           secret(corev1.DockerConfigJsonKey, `{"auths": {"example.com": {"password": "hunter2"}}}`),
		"has no PEM certificate":               secret("ca.crt", "hunter2"),
	} {
		g.Expect(fetch.Archive(t.Context(), chartAt(s.URL), opts)).Error().To(And(failsWith(want), Not(failsWith("hunter2"))))
	}
}

func TestAPrivateCA(t *testing.T) {
	g := NewWithT(t)
	s := httptest.NewUnstartedServer(repository)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	defer s.Close()
	g.Expect(fetch.Archive(t.Context(), chartAt(s.URL), fetch.Options{})).Error().To(failsWith("unknown authority"))
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	g.Expect(fetch.Archive(t.Context(), chartAt(s.URL), secret("ca.crt", string(ca)))).To(Equal(web))
}

func TestALoginGoesToNoOtherOrigin(t *testing.T) {
	registry := &sourcetest.Registry{}
	registry.Add("web", "1.0.0", sourcetest.Layer{Content: web})
	other, otherRegistry := serve(t, repository), serve(t, sourcetest.WithLogin("fleet", "open-sesame", registry))
	g, elsewhere := NewWithT(t), other.URL+"/web-1.0.0.tgz"
	for _, handler := range []http.Handler{indexOf(elsewhere, http.NotFoundHandler()), indexOf("web.tgz", http.RedirectHandler(elsewhere, http.StatusFound))} {
		own := serve(t, sourcetest.WithLogin("fleet", "open-sesame", handler))
		g.Expect(fetch.Archive(t.Context(), chartAt(own.URL), login)).To(Equal(web))
	}
	own := serve(t, indexOf(otherRegistry.oci("/web:1.0.0"), http.NotFoundHandler()))
	g.Expect(fetch.Archive(t.Context(), chartAt(own.URL), login)).Error().To(failsWith("asks for a login"))
	g.Expect(append(other.logins, otherRegistry.logins...)).To(BeEmpty())
}

func TestPrefixesHoldAfterRedirects(t *testing.T) {
	other := serve(t, repository)
	for target, allowed := range map[string]bool{
		"/team/moved/web-1.0.0.tgz": true, "/teammate/web-1.0.0.tgz": false, "/private/web-1.0.0.tgz?token=hunter2": false,
		"/team/%2e%2e/private/web-1.0.0.tgz": false, other.URL + "/team/web-1.0.0.tgz": false,
	} {
		g := NewWithT(t)
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/team/web-1.0.0.tgz" {
				repository.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Location", target)
			w.WriteHeader(http.StatusFound)
		}))
		archive, err := fetch.Archive(t.Context(), chartAt(s.URL+"/team"), fetch.Options{Allowed: &fetch.Prefixes{s.URL + "/team"}})
		if allowed {
			g.Expect(archive, err).To(Equal(web))
			continue
		}
		g.Expect(err).To(And(failsWith("sources.allowedPrefixes"), Not(failsWith("hunter2"))), target)
		g.Expect(s.paths).To(Equal([]string{"/team/index.yaml", "/team/web-1.0.0.tgz"}))
	}
	for _, address := range []string{other.URL + "/web-1.0.0.tgz", other.oci("/web:1.0.0")} {
		s := serve(t, indexOf(address, http.NotFoundHandler()))
		NewWithT(t).Expect(fetch.Archive(t.Context(), chartAt(s.URL), fetch.Options{Allowed: &fetch.Prefixes{s.URL}})).Error().To(failsWith("sources.allowedPrefixes"))
	}
	NewWithT(t).Expect(other.paths).To(BeEmpty())
}

func TestWhatAPrefixCovers(t *testing.T) {
	prefixes := &fetch.Prefixes{"https://example.com/a/", "oci://example.com/team"}
	for ref, want := range map[source.Ref]bool{
		chartAt("https://example.com/a"): true, chartAt("https://EXAMPLE.com/a/b"): true, chartAt("https://example.com/ab"): false,
		chartAt("http://example.com/a"): false, chartAt("https://example.com:8443/a"): false, chartAt("https://example.com.example.org/a"): false,
		chartAt("https://example.com/a/../b"): false, chartAt("https://example.com/a/..;/b"): false, chartAt("https://example.com/a/%252e%252e/b"): false,
		chartAt("oci://example.com/team"): true, {URL: "oci://example.com", Chart: "team"}: true, chartAt("oci://example.com"): false,
		{URL: "oci://example.com/team:1"}: true, {URL: "oci://example.com/team/shop@sha256:00"}: true, {URL: "oci://example.com/teams:1"}: false,
	} {
		NewWithT(t).Expect(prefixes.Check(ref) == nil).To(Equal(want), ref.Address())
	}
	NewWithT(t).Expect(new(fetch.Prefixes).Check(chartAt("https://example.com/a"))).NotTo(Succeed())
	NewWithT(t).Expect((*fetch.Prefixes)(nil).Check(chartAt("https://example.com/a"))).To(Succeed())
}

func TestTheFormsOfAnIndex(t *testing.T) {
	var others strings.Builder
	for i := 0; others.Len() < 9<<20; i++ {
		fmt.Fprintf(&others, "  web-%d:\n  - description: |\n      %s\n      web:\n    urls:\n    - other.tgz\n    version: 1.0.0\n", i, strings.Repeat("x", 2000))
	}
	const entry = "  web:\n  - urls:\n    - web-1.0.0.tgz\n\n    version: 1.0.0\n"
	large := "apiVersion: v1\nentries:\n" + others.String() + entry + "generated: now\n"
	for name, index := range map[string]string{
		"JSON":             `{"entries": {"web": [{"version": "1.0.0", "urls": ["web-1.0.0.tgz"]}]}}`,
		"a BOM":            "\uFEFFentries:\n" + entry,
		"large":            large,
		"large, from top":  "entries:\n" + entry + others.String(),
		"large, with CRLF": strings.ReplaceAll(large, "\n", "\r\n"),
	} {
		mux := http.NewServeMux()
		mux.Handle("/index.yaml", always(index))
		mux.Handle("/", repository)
		NewWithT(t).Expect(fetch.Archive(t.Context(), chartAt(serve(t, mux).URL), fetch.Options{})).To(Equal(web), name)
	}
}

func TestWrongContentIsRefused(t *testing.T) {
	endless := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for block := bytes.Repeat([]byte("x"), 1<<20); ; {
			if _, err := w.Write(block); err != nil {
				return
			}
		}
	})
	for want, handler := range map[string]http.Handler{
		"index.yaml answers 404":            http.NotFoundHandler(),
		"is not that of a chart repository": always("<html>hunter2</html>"),
		"has no chart of that name":         always("entries: {}"),
		"has no URL for that version":       always("entries: {web: [{version: 1.0.0}]}"),
		"index.yaml is larger than 128 MiB": endless,
		"archive is larger than 32 MiB":     indexOf("web.tgz", endless),
		"not a gzipped tarball":             indexOf("web.tgz", always("<html>hunter2</html>")),
		"leads out of it":                   indexOf("web.tgz", always(string(sourcetest.Archive(sourcetest.Files{"../a": ""})))),
		"unsupported protocol scheme":       indexOf("file:///web.tgz", repository),
		"stopped after 10 redirects":        http.RedirectHandler("/index.yaml", http.StatusFound),
	} {
		NewWithT(t).Expect(fetch.Archive(t.Context(), chartAt(serve(t, handler).URL), fetch.Options{})).Error().To(And(failsWith(want), Not(failsWith("hunter2"))))
	}
}

func TestADigestIsHeldTo(t *testing.T) {
	g := NewWithT(t)
	// Some servers call a chart's own compression an encoding.
	ref := chartAt(serve(t, indexOf("web.tgz", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(web)
	}))).URL)
	ref.Digest = source.Digest(web)
	g.Expect(fetch.Archive(t.Context(), ref, fetch.Options{})).To(Equal(web))
	ref.Digest = source.Digest(nil)
	g.Expect(fetch.Archive(t.Context(), ref, fetch.Options{})).Error().To(failsWith("it now has the digest " + source.Digest(web)))
}
