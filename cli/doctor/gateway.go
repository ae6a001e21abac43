package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

const dialTimeout = 10 * time.Second

// handshake returns the chain that an address presents to a spoke which trusts
// these CAs. Nothing more is sent to it.
func handshake(ctx context.Context, hub settings.Hub, pins []string) ([]*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: expectedName(hub), NextProtos: []string{"h2"},
		InsecureSkipVerify: true, // The checks verify the chain, to say what is wrong with it.
	}}
	for _, pin := range pins {
		dialer.Config.NextProtos = append(dialer.Config.NextProtos, wire.TrustHint(pin))
	}
	conn, err := dialer.DialContext(ctx, "tcp", hub.Address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates, nil
}

// expectedName is the name that a spoke wants in the gateway's certificate.
func expectedName(hub settings.Hub) string {
	host, _, _ := net.SplitHostPort(hub.Address)
	return cmp.Or(hub.ServerName, host)
}

// inCluster reports whether only pods can resolve an address.
func inCluster(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".svc.cluster.local")
}

// unreachable returns the finding for a gateway that this machine cannot dial. It is only
// a warning if spokes do get through, since this machine may be on another network.
func unreachable(address string, err error, spokesDo bool) finding {
	message := fmt.Sprintf("this machine cannot reach the gateway at %s: %v", address, err)
	if spokesDo {
		return warn(message, "none, if only clusters are meant to reach it: the hub has a connection")
	}
	return fail(message, "check the address, the Service hubward-gateway, DNS and firewalls; whatever stands in front must pass TCP through")
}

// evaluateChain says whether a gateway's chain is valid, and from one of the CAs.
func evaluateChain(address string, chain, cas []*x509.Certificate) finding {
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: wire.CertPool(cas), Intermediates: wire.CertPool(chain[1:])})
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fail(address+" answers, but "+err.Error(), "check the clocks, and that cert-manager runs on the hub")
	} else if err != nil {
		return fail(fmt.Sprintf("%s answers with a certificate from %q, and that is not the CA which spokes pin", address, chain[0].Issuer),
			"check the address and the spoke's hub.caPin, and that no proxy on the way ends TLS")
	}
	return pass("the gateway answers this machine at %s", address)
}

// evaluateName says whether the gateway's certificate has the name that spokes expect.
func evaluateName(certificate *x509.Certificate, name string) finding {
	if certificate.VerifyHostname(name) == nil {
		return pass("the gateway's certificate is valid for %s", name)
	}
	has := slices.Clone(certificate.DNSNames)
	for _, ip := range certificate.IPAddresses {
		has = append(has, ip.String())
	}
	return fail(fmt.Sprintf("spokes expect the name %s, and the gateway's certificate is for %s", name, text.Some(has, maxListed)),
		"add the name to the hub chart's gateway.externalNames, or set the spoke chart's hub.serverName to one that it has")
}
