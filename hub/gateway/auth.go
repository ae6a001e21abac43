package gateway

import (
	"context"
	"crypto/x509"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/internal/pki"
)

// caller is who a verified client certificate says is calling.
type caller struct {
	name, key string
}

// Identify returns a function that gives the Spoke which makes a call, for the
// services beside the stream.
func Identify(credentials *Credentials, catalog *placement.Catalog) func(context.Context) (*hubv1.Spoke, error) {
	return func(ctx context.Context) (*hubv1.Spoke, error) {
		who, err := authenticate(ctx, credentials.current().roots)
		if err != nil {
			return nil, err
		}
		spoke := catalog.Spoke(who.name)
		return spoke, who.authorize(spoke)
	}
}

// authenticate verifies the connection's client certificate. Its errors have
// the code Unauthenticated, which tells a spoke to get a new certificate.
func authenticate(ctx context.Context, roots *x509.CertPool) (caller, error) {
	var chain []*x509.Certificate
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
			chain = info.State.PeerCertificates
		}
	}
	if len(chain) == 0 {
		return caller{}, status.Error(codes.Unauthenticated, "a client certificate is required; enrol with a join token first")
	}
	leaf := chain[0]
	_, err := leaf.Verify(x509.VerifyOptions{
		Roots:         roots,
		Intermediates: pki.Pool(chain[1:]),
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
		return caller{}, status.Error(codes.Unauthenticated, "the client certificate was not issued by this hub's CA")
	}
	if err != nil {
		return caller{}, status.Errorf(codes.Unauthenticated, "the client certificate is not valid: %v", err)
	}
	return caller{name: leaf.Subject.CommonName, key: pki.Fingerprint(leaf.RawSubjectPublicKeyInfo)}, nil
}

// authorize checks the caller against the Spoke of its name, which may be nil.
func (c caller) authorize(spoke *hubv1.Spoke) error {
	switch {
	case spoke == nil, spoke.DeletionTimestamp != nil:
		return status.Errorf(codes.PermissionDenied, "the hub has no Spoke %q; to join again, give the spoke a new token", c.name)
	case spoke.Spec.Revoked:
		return status.Errorf(codes.PermissionDenied, "the Spoke %q is revoked on the hub", c.name)
	case spoke.Annotations[hubv1.KeyAnnotation] != c.key:
		return status.Errorf(codes.PermissionDenied, "the certificate's key is not the one pinned on the Spoke %q", c.name)
	}
	return nil
}
