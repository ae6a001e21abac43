//go:build real && linux

package registries_test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"
)

// These are docker-registry processes that serve one store. The network is the
// suite's own, so the ports are free.
const (
	plainHost    = "plain.test"
	openHost     = "open.test:5001"
	passwordHost = "password.test:5002"
	bearerHost   = "bearer.test:5003"
	mutualHost   = "mutual.test:5004"
)

const username, password = "robot", "open sesame"

var hostnames = []string{"plain.test", "open.test", "password.test", "bearer.test", "mutual.test", "tokens.test", "first.test", "second.test"}

var (
	serverIdentity *identity

	// secrets are the Secrets that policies may name.
	secrets map[string]map[string][]byte
)

func startRegistries() {
	ca := issue("CA", nil)
	serverIdentity = issue("registry", ca)
	client := issue("node", ca)
	secrets = map[string]map[string][]byte{
		"ca":     {"ca.crt": ca.certPEM},
		"client": {"tls.crt": client.certPEM, "tls.key": client.keyPEM},
		"login":  {"username": []byte(username), "password": []byte(password)},
		"wrong":  {"username": []byte(username), "password": []byte("open barley")},
	}

	dir := GinkgoT().TempDir()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	Expect(err).NotTo(HaveOccurred())
	for name, data := range map[string][]byte{
		"ca.crt": ca.certPEM, "tls.crt": serverIdentity.certPEM, "tls.key": serverIdentity.keyPEM, "htpasswd": fmt.Appendf(nil, "%s:%s\n", username, hash),
	} {
		write(filepath.Join(dir, name), string(data))
	}
	tokens := serve("tokens.test", tokenServer(serverIdentity))

	const withTLS = "certificate: DIR/tls.crt, key: DIR/tls.key"
	for name, settings := range map[string]struct{ tls, auth string }{
		plainHost:    {},
		openHost:     {tls: withTLS},
		passwordHost: {tls: withTLS, auth: "htpasswd: {realm: test, path: DIR/htpasswd}"},
		bearerHost:   {tls: withTLS, auth: fmt.Sprintf("token: {realm: 'https://%s/token', service: test, issuer: test, rootcertbundle: DIR/ca.crt}", tokens)},
		mutualHost:   {tls: withTLS + ", clientcas: [DIR/ca.crt]"},
	} {
		listen := name
		if name == plainHost {
			listen += ":80"
		}
		config := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: DIR/store}}\nhttp: {addr: '%s', tls: {%s}}\nauth: {%s}\n", listen, settings.tls, settings.auth)
		write(filepath.Join(dir, name), strings.ReplaceAll(config, "DIR", dir))
		registry := start("docker-registry", "serve", filepath.Join(dir, name))
		Eventually(registry.said).WithArguments("listening on").Should(Equal(1), func() string { return string(registry.log.Contents()) })
	}
}

// serve runs handler with TLS under one of the hostnames, and returns its host.
func serve(hostname string, handler http.Handler) string {
	listener, err := net.Listen("tcp", address+":0")
	Expect(err).NotTo(HaveOccurred())
	server := &httptest.Server{Listener: listener, TLS: serverIdentity.tlsConfig(), Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	server.StartTLS()
	DeferCleanup(server.Close)
	return strings.Replace(listener.Addr().String(), address, hostname, 1)
}

// front stands before the plain registry, and notes what it is asked.
type front struct {
	host string

	mutex         sync.Mutex
	requests      []*http.Request
	empty, locked bool
}

// newFront serves the registry's API below prefix.
func newFront(hostname, prefix string) *front {
	f := &front{}
	proxy := http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: plainHost}))
	f.host = serve(hostname, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		f.requests = append(f.requests, r.Clone(r.Context()))
		empty, locked := f.empty, f.locked
		f.mutex.Unlock()
		if locked {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if empty && !strings.HasSuffix(r.URL.Path, "/v2/") {
			http.NotFound(w, r)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	return f
}

// loseImages has the front answer as a registry that holds nothing.
func (f *front) loseImages() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.empty = true
}

// demandLogin has the front ask for a password, and accept none.
func (f *front) demandLogin() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.locked = true
}

func (f *front) seen() []*http.Request {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.requests)
}
