package link

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/hubward/hubward/internal/wire"
)

// windowBytes is fixed, which spares each heartbeat the ping by which gRPC would
// size it.
const windowBytes = 1 << 20

var errUnknownCA = errors.New("the server's CA does not match hub.caPin; check hub.address, and that no proxy on the way ends TLS; " +
	"if the hub has a new CA, its ConfigMap hubward-hub has the new caPin")

// dial returns a gRPC connection, which goes through the proxy that HTTPS_PROXY names.
func (l *Link) dial(id identity, opts ...grpc.DialOption) (*grpc.ClientConn, error) {
	config, err := l.tlsConfig(id)
	if err != nil {
		return nil, err
	}
	return grpc.NewClient("passthrough:///"+l.Hub.Address, append(opts,
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
	)...)
}

// tlsConfig presents the identity's certificate, if it has one.
func (l *Link) tlsConfig(id identity) (*tls.Config, error) {
	host, _, err := net.SplitHostPort(l.Hub.Address)
	if err != nil {
		return nil, fmt.Errorf("hub.address must be host:port: %w", err)
	}
	serverName := cmp.Or(l.Hub.ServerName, host)
	certificate := cmp.Or(id.certificate(l.Name), &tls.Certificate{})
	pins := id.trusted(l.Hub.CAPin)
	config := &tls.Config{
		MinVersion:           tls.VersionTLS13,
		ServerName:           serverName,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil },
		InsecureSkipVerify:   true, // VerifyConnection verifies, against a root that it first has to find.
		VerifyConnection: func(state tls.ConnectionState) error {
			return verifyHub(state.PeerCertificates, pins, serverName)
		},
	}
	for _, pin := range pins {
		config.NextProtos = append(config.NextProtos, wire.TrustHint(pin))
	}
	return config, nil
}

// verifyHub accepts a chain for serverName that ends in a CA with one of the
// pins, which the hub sends along.
func verifyHub(chain []*x509.Certificate, pins []string, serverName string) error {
	roots := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		if slices.Contains(pins, wire.CAPin(certificate)) {
			roots.AddCert(certificate)
		}
	}
	_, err := chain[0].Verify(x509.VerifyOptions{DNSName: serverName, Roots: roots, Intermediates: wire.CertPool(chain[1:])})
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return errUnknownCA
	}
	if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
		return fmt.Errorf("%w; add the name to the hub chart's gateway.externalNames, or set hub.serverName", err)
	}
	return err
}
