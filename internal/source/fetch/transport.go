package fetch

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/internal/names"
)

const responseTimeout = 30 * time.Second

// transport makes the requests of one fetch, and checks each against the allowed prefixes.
type transport struct {
	base *http.Transport
	opts Options

	// exempt, if set, reports whether a request belongs to a source that was checked already.
	exempt func(*http.Request) bool
}

func newTransport(opts Options) (*transport, error) {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.ResponseHeaderTimeout = responseTimeout
	if secret := opts.Credentials; secret != nil && len(secret.Data["ca.crt"]) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(secret.Data["ca.crt"]) {
			return nil, fmt.Errorf("the ca.crt of the Secret %s has no PEM certificate", secret.Name)
		}
		base.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &transport{base: base, opts: opts}, nil
}

// RoundTrip implements http.RoundTripper.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.exempt == nil || !t.exempt(request) {
		if err := t.opts.Allowed.check(request.URL); err != nil {
			return nil, err
		}
	}
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "hubward/"+names.Version())
	// Go's client keeps a login on a redirect to another port, scheme or subdomain.
	first := request
	for first.Response != nil {
		first = first.Response.Request
	}
	if !sameOrigin(first.URL, request.URL) {
		request.Header.Del("Authorization")
	}
	return t.base.RoundTrip(request)
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// login returns the username and password for a host, which are empty if there are none.
func (t *transport) login(host string) (username, password string, _ error) {
	secret := t.opts.Credentials
	switch {
	case secret == nil:
		return "", "", nil
	case secret.Data[corev1.DockerConfigJsonKey] != nil:
		return dockerLogin(secret, host)
	case secret.Data[corev1.BasicAuthPasswordKey] == nil && secret.Data["ca.crt"] == nil:
		return "", "", fmt.Errorf("the Secret %s needs the keys username and password, .dockerconfigjson, or ca.crt", secret.Name)
	}
	// A Secret that was made from a file often ends in a newline.
	value := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	return value(corev1.BasicAuthUsernameKey), value(corev1.BasicAuthPasswordKey), nil
}

func dockerLogin(secret *corev1.Secret, host string) (username, password string, _ error) {
	var config struct {
		Auths map[string]struct{ Username, Password, Auth string }
	}
	if json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) != nil {
		return "", "", fmt.Errorf("the .dockerconfigjson of the Secret %s is not a Docker configuration", secret.Name)
	}
	for server, entry := range config.Auths {
		if registryName(server) != registryName(host) {
			continue
		}
		if decoded, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && entry.Password == "" {
			entry.Username, entry.Password, _ = strings.Cut(string(decoded), ":")
		}
		return entry.Username, entry.Password, nil
	}
	return "", "", fmt.Errorf("the .dockerconfigjson of the Secret %s has no login for %s", secret.Name, host)
}

// registryName returns the host of a server as `docker login` may have written it.
func registryName(server string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "/")
	if strings.HasSuffix(host, ".docker.io") {
		return "docker.io"
	}
	return host
}
