package lab

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/hubward/hubward/internal/access"
	"github.com/hubward/hubward/internal/tunnel"
)

const frontProxyName = "front-proxy-client"

const egressConfiguration = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// prepareAggregation returns the API server's flags for aggregated APIs. It reaches those, and kubelets,
// through the socket that is returned too, as it would through Konnectivity.
func (c *Cluster) prepareAggregation() (flags []string, _ net.Listener, _ error) {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, nil, err
	}
	signer, err := keyutil.ParsePrivateKeyPEM(key)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: frontProxyName}, signer.(crypto.Signer))
	if err != nil {
		return nil, nil, err
	}
	encoded, err := cert.EncodeCertificates(certificate)
	if err != nil {
		return nil, nil, err
	}
	// The lab's own folder may be too long for a socket's path.
	dir, err := os.MkdirTemp("", "hubward")
	if err != nil {
		return nil, nil, err
	}
	c.outwait(func() {
		<-c.life.Done()
		os.RemoveAll(dir)
	})
	socket := filepath.Join(dir, "egress")
	listener, err := net.Listen("unix", socket)
	return []string{
			"--egress-selector-config-file=" + c.path("egress.yaml"),
			"--proxy-client-cert-file=" + c.path("front-proxy.crt"),
			"--proxy-client-key-file=" + c.path("front-proxy.key"),
			"--requestheader-client-ca-file=" + c.path("front-proxy.crt"),
			"--requestheader-allowed-names=" + frontProxyName,
			"--requestheader-username-headers=X-Remote-User",
			"--requestheader-group-headers=X-Remote-Group",
			"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		}, listener, errors.Join(err,
			os.WriteFile(c.path("egress.yaml"), fmt.Appendf(nil, egressConfiguration, socket), 0o600),
			os.WriteFile(c.path("front-proxy.crt"), encoded, 0o600),
			os.WriteFile(c.path("front-proxy.key"), key, 0o600),
		)
}

// serveEgress connects the API server to what the kubelet stand-in runs.
func (c *Cluster) serveEgress(listener net.Listener) {
	_ = tunnel.Serve(c.life, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { // The API server's log shows a failure.
		if backend, err := c.kubelet.Dial(r.Context(), r.RequestURI); err != nil {
			tunnel.Fail(w, r, err)
		} else {
			tunnel.Splice(w, r, backend)
		}
	}))
}

// WaitAccess waits until this hub's API server leads to a cluster.
func (c *Cluster) WaitAccess(ctx context.Context, cluster string) error {
	api, err := discovery.NewDiscoveryClientForConfig(access.Config(c.Config, cluster))
	if err != nil {
		return err
	}
	return await(ctx, "access to "+cluster, func(ctx context.Context) error {
		_, err := api.ServerVersionWithContext(ctx)
		return err
	})
}
