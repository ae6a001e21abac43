package gateway

import (
	"context"
	"crypto/x509"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/wire"
)

// caller is who a verified client certificate says is calling.
type caller struct {
	name, key   string
	certificate hubv1.ClientCertificate
}

// account is the name under which the caller's limits are counted. It includes the key, so that the
// holder of a replaced key cannot use up the limits of the new one.
func (c caller) account() string { return c.name + "/" + c.key }

// Identify returns a function that gives the Spoke which makes a gRPC call, for the services beside the link.
func Identify(credentials *trust.Credentials, catalog *placement.Catalog) func(context.Context) (*hubv1.Spoke, error) {
	return func(ctx context.Context) (*hubv1.Spoke, error) {
		who, err := authenticate(connectionOf(ctx).State.PeerCertificates, credentials.Current())
		if err != nil {
			return nil, err
		}
		spoke := catalog.Spoke(who.name)
		return spoke, who.authorize(spoke)
	}
}

// authenticate verifies a connection's client certificate. Its errors have the
// code Unauthenticated, which tells a spoke to get a new certificate.
func authenticate(chain []*x509.Certificate, material *trust.Material) (caller, error) {
	if len(chain) == 0 {
		return caller{}, status.Error(codes.Unauthenticated, "a client certificate is required; enrol with a join token first")
	}
	pin, err := material.Verify(chain)
	if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
		return caller{}, status.Error(codes.Unauthenticated, "the client certificate was not issued by this hub's CA")
	}
	if err != nil {
		return caller{}, status.Errorf(codes.Unauthenticated, "the client certificate is not valid: %v", err)
	}
	leaf := chain[0]
	return caller{
		name: leaf.Subject.CommonName, key: wire.Fingerprint(leaf.RawSubjectPublicKeyInfo),
		certificate: hubv1.ClientCertificate{ExpiresAt: metav1.NewTime(leaf.NotAfter), CAPin: pin},
	}, nil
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
