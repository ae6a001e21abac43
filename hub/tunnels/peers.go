package tunnels

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	certutil "k8s.io/client-go/util/cert"

	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tunnel"
)

// peers are the hub's other replicas. A connection from one may act as any user on any cluster, so each
// end must show a key that derives from the replicas' shared secret. A certificate from the hub's issuer
// would not do, since others may use that issuer too.
type peers struct {
	addresses func() []string
	secret    func() []byte
	transport *http.Transport
}

func newPeers(addresses func() []string, secret func() []byte) *peers {
	p := &peers{addresses: addresses, secret: secret}
	p.transport = &http.Transport{TLSClientConfig: p.tlsConfig(), TLSHandshakeTimeout: dialTimeout, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext}
	return p
}

// ServePeers gives the other replicas connections through this one's tunnels, until ctx ends.
func (t *Tunnels) ServePeers(ctx context.Context, listener net.Listener) error {
	return tunnel.Serve(ctx, tls.NewListener(listener, t.peers.tlsConfig()), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := t.dialHere(r.Context(), strings.TrimPrefix(r.URL.Path, "/")); err != nil {
			tunnel.Fail(w, r, errNoTunnel)
		} else {
			tunnel.Splice(w, r, conn)
		}
	}))
}

// dial asks all of them at once, so that one which hangs delays nothing.
func (p *peers) dial(ctx context.Context, cluster string) (net.Conn, error) {
	type answer struct {
		conn net.Conn
		err  error
	}
	addresses, answers, done := p.addresses(), make(chan answer), make(chan struct{})
	defer close(done)
	for _, address := range addresses {
		go func() {
			conn, err := tunnel.Open(ctx, p.transport, "https://"+address+"/"+cluster)
			if err != nil {
				err = fmt.Errorf("asking the hub's replica at %s, which every other replica must be able to reach: %w", address, err)
			}
			select {
			case answers <- answer{conn, err}:
			case <-done:
				if err == nil {
					conn.Close()
				}
			}
		}()
	}
	cause := errNoTunnel
	for range addresses {
		if got := <-answers; got.err == nil {
			return got.conn, nil
		} else if !apierrors.IsNotFound(got.err) {
			cause = got.err
		}
	}
	return nil, cause
}

func (p *peers) tlsConfig() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.certificate() },
		GetClientCertificate:   func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return p.certificate() },
		InsecureSkipVerify:     true, // VerifyConnection checks the key itself.
		VerifyConnection: func(state tls.ConnectionState) error {
			key, err := p.key()
			if err == nil && !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				err = errors.New("the other end does not have the key in the Secret " + names.DigestKeySecret)
			}
			return err
		},
	}
}

func (p *peers) key() (ed25519.PrivateKey, error) {
	seed, err := hkdf.Key(sha256.New, p.secret(), nil, "hubward replicas", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func (p *peers) certificate() (*tls.Certificate, error) {
	key, err := p.key()
	if err != nil {
		return nil, err
	}
	leaf, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: names.Hub}, key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}, nil
}
