package verify_test

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
)

const manifest = `{"schemaVersion": 2}`

var image = route.Image{Repository: "app", Reference: "1"}

func serve(t *testing.T, handler http.HandlerFunc) (*httptest.Server, verify.Probe) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, verify.Probe{Server: route.Server{
		Scheme: "https", Host: server.Listener.Addr().String(), API: "/v2",
		CA:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		Login: &route.Login{Username: "robot", Password: "s3cret"},
	}}
}

func TestFetch(t *testing.T) {
	page := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
	}
	bearer := func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/token" && password == "s3cret" && r.FormValue("scope") == "repository:app:pull":
			fmt.Fprint(w, `{"access_token": "granted"}`)
		case r.Header.Get("Authorization") == "Bearer granted":
			fmt.Fprint(w, manifest)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="a,b"`)
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		change  func(*verify.Probe)
		want    string
	}{
		"a manifest":      {page(manifest), func(*verify.Probe) {}, ""},
		"a portal's page": {page("<html>"), func(*verify.Probe) {}, "its answer is not an image manifest; check the URL's path"},
		"no CA":           {page(manifest), func(p *verify.Probe) { p.CA = nil }, "its certificate is signed by an unknown authority; set caSecretRef or caConfigMapRef"},
		"no verification": {page(manifest), func(p *verify.Probe) { p.CA, p.SkipVerify = nil, true }, ""},
		"a hang-up":       {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, func(*verify.Probe) {}, "it ends the connection without an answer"},
		"a token":         {bearer, func(*verify.Probe) {}, ""},
		"a wrong password": {bearer, func(p *verify.Probe) { p.Login.Password = "wrong" },
			"asking its token server: it answers 401 Unauthorized; check the credentials"},
	} {
		t.Run(name, func(t *testing.T) {
			_, probe := serve(t, c.handler)
			c.change(&probe)
			if err := probe.Fetch(t.Context(), host.Root(t.TempDir()), image); c.want == "" {
				NewWithT(t).Expect(err).To(Succeed())
			} else {
				NewWithT(t).Expect(err).To(MatchError(c.want))
			}
		})
	}
}

func TestTheNodesCAsCountAndItsDigestIsChecked(t *testing.T) {
	g, root := NewWithT(t), host.Root(t.TempDir())
	server, probe := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, manifest) })
	g.Expect(root.WriteFile("/etc/pki/tls/certs/ca-bundle.crt", probe.CA, 0o644)).To(Succeed())
	probe.CA = nil
	g.Expect(probe.Fetch(t.Context(), root, image)).To(Succeed())
	g.Expect(probe.Fetch(t.Context(), root, route.Image{Repository: "app", Reference: "sha256:" + strings.Repeat("0", 64)})).
		To(MatchError("its manifest does not match the digest"))
	server.Close()
	g.Expect(probe.Fetch(t.Context(), root, image)).To(MatchError("connection refused"))
}

func TestARedirectTakesNoLoginAlong(t *testing.T) {
	elsewhere, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			fmt.Fprint(w, manifest)
		}
	})
	_, probe := serve(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	probe.FixedHeaders = true
	NewWithT(t).Expect(probe.Fetch(t.Context(), host.Root(t.TempDir()), image)).To(Succeed())
}

func TestARegistryIsNotAskedForWhatItCountsAsAPull(t *testing.T) {
	pinned := route.Image{Repository: "app", Reference: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(manifest)))}
	for name, c := range map[string]struct {
		image        route.Image
		digest       string
		status       int
		wantMethods  []string
		wantsSuccess bool
	}{
		"a tag":                  {image, "", http.StatusOK, []string{"HEAD"}, true},
		"a digest":               {pinned, pinned.Reference, http.StatusOK, []string{"HEAD"}, true},
		"a missing image":        {image, "", http.StatusNotFound, []string{"HEAD"}, false},
		"no digest in the reply": {pinned, "", http.StatusOK, []string{"HEAD", "GET"}, true},
		"a server with no HEAD":  {image, "", http.StatusMethodNotAllowed, []string{"HEAD", "GET"}, true},
	} {
		g, methods := NewWithT(t), make(chan string, 10)
		_, probe := serve(t, func(w http.ResponseWriter, r *http.Request) {
			methods <- r.Method
			w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
			w.Header().Set("Docker-Content-Digest", c.digest)
			if r.Method == http.MethodHead {
				w.WriteHeader(c.status)
			}
			fmt.Fprint(w, manifest)
		})
		g.Expect(probe.Fetch(t.Context(), host.Root(t.TempDir()), c.image) == nil).To(Equal(c.wantsSuccess), name)
		for _, method := range c.wantMethods {
			g.Expect(methods).To(Receive(Equal(method)), name)
		}
		g.Expect(methods).NotTo(Receive(), name)
	}
}
