// Package history reads past usage from the Prometheus HTTP API, in batches
// whose size is bounded whatever the cluster's.
package history

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/internal/settings"
)

const (
	defaultTimeout = 2 * time.Minute

	// maxAnswerBytes is far above what maxPoints asks for.
	maxAnswerBytes = 64 << 20
)

// ErrNotConfigured means that the chart names no Prometheus.
var ErrNotConfigured = errors.New("no Prometheus is configured: set prometheus.address in the spoke chart's values")

// Secrets returns the data of a Secret in the spoke's namespace.
type Secrets func(ctx context.Context, name string) (map[string][]byte, error)

// Open returns a reader for one run, with the credentials as they are now. The
// caller closes it. Without a usable configuration, each read says why.
func Open(ctx context.Context, config settings.Prometheus, secrets Secrets, window Window) *Reader {
	r := &Reader{window: window, close: func() {}}
	r.checked = sync.OnceValue(func() error { return r.checkStore(ctx) })
	if label := config.ClusterLabel; label.Name != "" {
		r.cluster = fmt.Sprintf(",%s=%q", label.Name, label.Value)
	}
	if err := r.connect(ctx, config, secrets); err != nil {
		r.outage.Store(&err)
	}
	return r
}

func (r *Reader) connect(ctx context.Context, config settings.Prometheus, secrets Secrets) error {
	if config.Address == "" {
		return ErrNotConfigured
	}
	header, err := headers(ctx, config, secrets)
	if err != nil {
		return err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression = !config.Compression
	if transport.TLSClientConfig, err = tlsConfig(ctx, config, secrets); err != nil {
		return fmt.Errorf("prometheus.tlsSecretRef: %w", err)
	}
	client, err := api.NewClient(api.Config{Address: config.Address, Client: &http.Client{
		Transport: decorator{transport, header},
		Timeout:   cmp.Or(config.Timeout.Duration, defaultTimeout),
		// A redirect would take the credentials to another server.
		CheckRedirect: func(to *http.Request, _ []*http.Request) error {
			return fmt.Errorf("redirected to %s%s: check prometheus.address and the credentials", to.URL.Host, to.URL.Path)
		},
	}})
	if err != nil {
		return fmt.Errorf("prometheus.address: %w", err)
	}
	r.client, r.close = client, transport.CloseIdleConnections
	return nil
}

func headers(ctx context.Context, config settings.Prometheus, secrets Secrets) (http.Header, error) {
	header := http.Header{}
	for name, value := range config.Headers {
		header.Set(name, value)
	}
	if config.HeadersSecretRef.Name != "" {
		data, err := secrets(ctx, config.HeadersSecretRef.Name)
		if err != nil {
			return nil, fmt.Errorf("prometheus.headersSecretRef: %w", err)
		}
		for name, value := range data {
			header.Set(name, strings.TrimSpace(string(value)))
		}
	}
	if config.CredentialsSecretRef.Name != "" {
		data, err := secrets(ctx, config.CredentialsSecretRef.Name)
		token, user := strings.TrimSpace(string(data["token"])), string(data[corev1.BasicAuthUsernameKey])
		switch {
		case err != nil:
			return nil, fmt.Errorf("prometheus.credentialsSecretRef: %w", err)
		case token != "":
			header.Set("Authorization", "Bearer "+token)
		case user != "":
			header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+string(data[corev1.BasicAuthPasswordKey]))))
		default:
			return nil, fmt.Errorf("prometheus.credentialsSecretRef: the Secret %s needs the key token, or username and password", config.CredentialsSecretRef.Name)
		}
	}
	for name := range header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(header.Get(name)) {
			return nil, fmt.Errorf("prometheus: the header %q has a character that HTTP does not allow", name)
		}
	}
	return header, nil
}

func tlsConfig(ctx context.Context, config settings.Prometheus, secrets Secrets) (*tls.Config, error) {
	c := &tls.Config{ServerName: config.ServerName, InsecureSkipVerify: config.InsecureSkipVerify}
	if config.TLSSecretRef.Name == "" {
		return c, nil
	}
	data, err := secrets(ctx, config.TLSSecretRef.Name)
	if err != nil {
		return nil, err
	}
	ca, certificate, key := data["ca.crt"], data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]
	if len(ca)+len(certificate)+len(key) == 0 {
		return nil, fmt.Errorf("the Secret %s needs the key ca.crt, or tls.crt and tls.key", config.TLSSecretRef.Name)
	}
	if len(ca) > 0 {
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(ca) {
			return nil, fmt.Errorf("ca.crt of the Secret %s holds no PEM certificate", config.TLSSecretRef.Name)
		}
	}
	if len(certificate)+len(key) > 0 {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("tls.crt and tls.key of the Secret %s: %w", config.TLSSecretRef.Name, err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	return c, nil
}

// decorator adds the headers to each request, and bounds each answer.
type decorator struct {
	next   http.RoundTripper
	header http.Header
}

func (d decorator) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, d.header)
	request.Host = cmp.Or(d.header.Get("Host"), request.Host)
	response, err := d.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}
