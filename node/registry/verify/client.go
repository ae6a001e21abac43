package verify

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"syscall"

	"golang.org/x/net/http/httpproxy"

	"github.com/hubward/hubward/node/host"
)

// bundles are where Linux distributions keep the CAs that they trust.
var bundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// Proxy is the HTTP proxy that a runtime pulls through.
type Proxy = httpproxy.Config

// ProxyOf returns the proxy that a runtime was started with. A nil process has none.
func ProxyOf(process *host.Process) Proxy {
	if process == nil {
		return Proxy{}
	}
	return Proxy{
		HTTPProxy:  process.Getenv("HTTP_PROXY", "http_proxy"),
		HTTPSProxy: process.Getenv("HTTPS_PROXY", "https_proxy"),
		NoProxy:    process.Getenv("NO_PROXY", "no_proxy"),
	}
}

// client trusts what the node trusts, not what the agent's image does.
func (p Probe) client(root host.Root) (*http.Client, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool(), InsecureSkipVerify: p.SkipVerify || p.Downgrade}
	for _, name := range bundles {
		if bundle, err := root.ReadFile(name); err == nil {
			config.RootCAs.AppendCertsFromPEM(bundle)
			break
		}
	}
	config.RootCAs.AppendCertsFromPEM(p.CA)
	if p.Cert != nil {
		pair, err := tls.X509KeyPair(p.Cert, p.Key)
		if err != nil {
			return nil, errors.New("the node holds a client certificate for it that has no matching key")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	proxy := p.Proxy.ProxyFunc()
	return &http.Client{
		Transport: &http.Transport{
			TLSClientConfig:   config,
			DisableKeepAlives: true,
			Proxy:             func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) >= 10 {
				return errRedirects
			}
			// Go would keep the login for a subdomain, another port, or plain HTTP.
			if first := via[0].URL; next.URL.Host != first.Host || first.Scheme == "https" && next.URL.Scheme != "https" {
				next.Header.Del("Authorization")
			}
			return nil
		},
	}, nil
}

var errRedirects = errors.New("it redirects more than 10 times")

// stableError describes a transport error without the ports, addresses and times that differ between
// attempts, so that the status does not change with each.
func stableError(err error) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return errors.New("its certificate is signed by an unknown authority; set caSecretRef or caConfigMapRef")
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return errors.New("its certificate is for another name")
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return errors.New("its certificate has expired, or is not valid yet")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not valid")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("it does not speak TLS; use http:// for a mirror, or plainHTTP")
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its name does not resolve")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return errors.New("it ends the TLS handshake (" + op.Err.Error() + "); check clientCertSecretRef")
	}
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		return errors.New("it does not answer within " + timeout.String())
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if errors.Is(err, errRedirects) {
		return errRedirects
	}
	return errors.New("it ends the connection without an answer")
}
