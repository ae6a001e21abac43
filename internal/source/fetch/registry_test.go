package fetch_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/fetch"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

var shop = sourcetest.Archive(sourcetest.Files{"shop.yaml": "kind: Shop"})

func shopRegistry() (_ *sourcetest.Registry, manifest string) {
	registry := &sourcetest.Registry{}
	return registry, registry.Add("team/shop", "1", sourcetest.Layer{Content: shop})
}

func TestAnArtifactByTagOrDigest(t *testing.T) {
	registry, manifest := shopRegistry()
	registry.Add("team/shop", "signed", sourcetest.Layer{MediaType: "application/vnd.cncf.helm.chart.provenance.v1.prov", Content: []byte("signature")}, sourcetest.Layer{Content: shop})
	s := serve(t, registry)
	for _, reference := range []string{":1", ":signed", "@" + manifest, ":moved@" + manifest} {
		opts := fetch.Options{Allowed: &fetch.Prefixes{s.oci("/team")}}
		NewWithT(t).Expect(fetch.Archive(t.Context(), source.Ref{URL: s.oci("/team/shop" + reference)}, opts)).To(Equal(shop), reference)
	}
	NewWithT(t).Expect(fetch.Archive(t.Context(), chartAt(serve(t, indexOf(s.oci("/team/shop:1"), registry)).URL), fetch.Options{})).To(Equal(shop))
}

func TestWhatARegistryGetsWrong(t *testing.T) {
	registry, _ := shopRegistry()
	registry.Add("team/shop", "index")
	registry.Add("team/shop", "huge", sourcetest.Layer{Content: make([]byte, source.MaxBytes+1)})
	registry.Add("team/shop", "swapped", sourcetest.Layer{Content: web})
	registry.Set("/v2/team/shop/blobs/"+source.Digest(web), bytes.Repeat([]byte("x"), len(web)))
	registry.Set("/v2/team/shop/manifests/page", []byte("<html>"))
	registry.Set("/v2/team/shop/manifests/wordy", make([]byte, 5<<20))
	s := serve(t, registry)
	for tag, want := range map[string]string{
		"absent": "not found", "index": "has no layer", "huge": "larger than 32 MiB", "swapped": "mismatched digest", "page": "reading its manifest", "wordy": "exceeds",
	} {
		NewWithT(t).Expect(fetch.Archive(t.Context(), source.Ref{URL: s.oci("/team/shop:" + tag)}, fetch.Options{})).Error().To(failsWith(want))
	}
}

func TestARegistrysLogin(t *testing.T) {
	g := NewWithT(t)
	registry, _ := shopRegistry()
	ref := source.Ref{URL: serve(t, sourcetest.WithLogin("fleet", "open-sesame", registry)).oci("/team/shop:1")}
	g.Expect(fetch.Archive(t.Context(), ref, login)).To(Equal(shop))
	g.Expect(fetch.Archive(t.Context(), ref, fetch.Options{})).Error().To(failsWith("set credentialsSecretRef"))
	g.Expect(fetch.Archive(t.Context(), ref, secret("username", "fleet", "password", "hunter2"))).Error().To(And(failsWith("check credentialsSecretRef"), Not(failsWith("hunter2"))))
}

// withTokens asks for a token from realm, which is a path of its own if empty.
func withTokens(realm string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			sourcetest.WithLogin("fleet", "open-sesame", always(`{"token": "granted"}`)).ServeHTTP(w, r)
		case r.Header.Get("Authorization") == "Bearer granted":
			next.ServeHTTP(w, r)
		default:
			address := realm
			if address == "" {
				address = "http://" + r.Host + "/token"
			}
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer realm=%q,service=test", address))
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
}

func TestATokenServesOnlyOneFetch(t *testing.T) {
	g := NewWithT(t)
	registry, _ := shopRegistry()
	s := serve(t, withTokens("", registry))
	ref, opts := source.Ref{URL: s.oci("/team/shop:1")}, login
	opts.Allowed = &fetch.Prefixes{s.oci("/team")}
	g.Expect(fetch.Archive(t.Context(), ref, opts)).To(Equal(shop))
	g.Expect(fetch.Archive(t.Context(), ref, fetch.Options{})).Error().To(failsWith("401"))
}

func TestARegistryLeadsNowhereOutsideThePrefixes(t *testing.T) {
	g := NewWithT(t)
	registry, _ := shopRegistry()
	storage := serve(t, always(string(shop)))
	redirecting := func(target string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/v2/team/shop/blobs/") {
				http.Redirect(w, r, target, http.StatusTemporaryRedirect)
			} else {
				registry.ServeHTTP(w, r)
			}
		})
	}
	for _, handler := range []http.Handler{redirecting(storage.URL + "/blob?signature=hunter2"), redirecting("/v2/private/blobs/1"), withTokens(storage.URL+"/token", registry)} {
		s := serve(t, handler)
		opts := fetch.Options{Allowed: &fetch.Prefixes{s.oci("/team")}}
		g.Expect(fetch.Archive(t.Context(), source.Ref{URL: s.oci("/team/shop:1")}, opts)).Error().To(And(failsWith("sources.allowedPrefixes"), Not(failsWith("hunter2"))))
		g.Expect(s.paths).NotTo(ContainElement(ContainSubstring("private")))
	}
	g.Expect(storage.paths).To(BeEmpty())

	s, opts := serve(t, sourcetest.WithLogin("fleet", "open-sesame", redirecting(storage.URL+"/blob"))), login
	opts.Allowed = &fetch.Prefixes{s.oci("/team"), storage.URL}
	g.Expect(fetch.Archive(t.Context(), source.Ref{URL: s.oci("/team/shop:1")}, opts)).To(Equal(shop))
	g.Expect(storage.logins).To(BeEmpty())
}

func TestAStorageErrorDoesNotShowItsSignedURL(t *testing.T) {
	registry, _ := shopRegistry()
	mux := http.NewServeMux()
	mux.Handle("/", registry)
	mux.Handle("/v2/team/shop/blobs/", http.RedirectHandler("/storage?signature=hunter2", http.StatusTemporaryRedirect))
	mux.HandleFunc("/storage", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	_, err := fetch.Archive(t.Context(), source.Ref{URL: serve(t, mux).oci("/team/shop:1")}, fetch.Options{})
	NewWithT(t).Expect(err).To(And(failsWith("500"), Not(failsWith("hunter2"))))
}
