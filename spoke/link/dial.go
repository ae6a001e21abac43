package link

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/hubward/hubward/internal/pki"
)

// dial returns a connection that presents the identity's certificate, if it
// has one.
func (l *Link) dial(id identity) (*grpc.ClientConn, error) {
	host, _, err := net.SplitHostPort(l.Hub.Address)
	if err != nil {
		return nil, fmt.Errorf("hub.address must be host:port: %w", err)
	}
	serverName := cmp.Or(l.Hub.ServerName, host)
	certificate := cmp.Or(id.certificate(l.Name), &tls.Certificate{})
	config := &tls.Config{
		MinVersion:           tls.VersionTLS13,
		ServerName:           serverName,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil },
		InsecureSkipVerify:   true, // VerifyConnection verifies, against a root that it first has to find.
		VerifyConnection: func(state tls.ConnectionState) error {
			return verifyHub(state.PeerCertificates, l.Hub.CAPin, id.trusted(l.Hub.CAPin), serverName)
		},
	}
	return grpc.NewClient("passthrough:///"+l.Hub.Address, grpc.WithTransportCredentials(credentials.NewTLS(config)))
}

// verifyHub accepts a chain for serverName that ends in the pinned CA, which
// the hub sends along, or in one of the trusted PEM certificates.
func verifyHub(chain []*x509.Certificate, pin string, trusted []byte, serverName string) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted)
	for _, certificate := range chain[1:] {
		if pki.CAPin(certificate) == pin {
			roots.AddCert(certificate)
		}
	}
	_, err := chain[0].Verify(x509.VerifyOptions{DNSName: serverName, Roots: roots, Intermediates: pki.Pool(chain[1:])})
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return errors.New("the server's CA does not match hub.caPin; check hub.address, and that no proxy on the way ends TLS")
	}
	if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
		return fmt.Errorf("%w; add the name to the hub chart's gateway.externalNames, or set hub.serverName", err)
	}
	return err
}
