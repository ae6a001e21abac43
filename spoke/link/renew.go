package link

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// errRenewed ends a stream so that the next one presents the new certificate.
var errRenewed = errors.New("the certificate was renewed")

// pings tell a long queue at the hub from a dead connection.
var pings = keepalive.ClientParameters{Time: wire.HeartbeatInterval, Timeout: 2 * wire.HeartbeatInterval}

// enroll has the hub sign the identity's key, and stores the result.
func (l *Link) enroll(ctx context.Context, id identity, token string) (identity, error) {
	csr, err := id.request(l.Name)
	if err != nil {
		return id, err
	}
	conn, err := l.dial(id, grpc.WithKeepaliveParams(pings))
	if err != nil {
		return id, err
	}
	defer conn.Close()

	calling, cancel := context.WithTimeout(ctx, wire.EnrollTimeout)
	defer cancel()
	issued, err := linkv1.NewEnrollmentServiceClient(conn).Enroll(calling, &linkv1.EnrollRequest{Csr: csr, Token: token})
	if err != nil {
		return id, err
	}
	renewed := id.with(issued, l.Hub.CAPin, token)
	if renewed.certificate(l.Name) == nil {
		return id, fmt.Errorf("the hub issued a certificate that is not for %q and this key, or has expired by this cluster's clock", l.Name)
	}
	storing, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := l.Client.Update(storing, renewed.secret); err != nil {
		return id, fmt.Errorf("storing the certificate: %w", err)
	}
	l.issuedAt = time.Now()
	log.FromContext(ctx).Info("Received a certificate", "name", l.Name)
	return renewed, nil
}

// renew returns once it has replaced the certificate, or ctx has ended. It does
// so when that is due, or sooner if the hub's CAs have changed.
func (l *Link) renew(ctx context.Context, certificate *x509.Certificate, casChanged <-chan struct{}) {
	select {
	case <-ctx.Done():
		return
	case <-casChanged:
	case <-time.After(time.Until(renewalTime(certificate, l.issuedAt))):
	}
	for retry := backoff; ctx.Err() == nil; {
		id, err := l.loadIdentity(ctx)
		if err == nil {
			_, err = l.enroll(ctx, id, "")
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		log.FromContext(ctx).Error(err, "Could not renew the certificate; retrying")
		wake.Sleep(ctx, retry.Step())
	}
}

// renewalTime is at two thirds of the lifetime, and up to a tenth of that later.
// To a clock that runs far ahead every certificate looks old, so it is also well
// after this one was received.
func renewalTime(certificate *x509.Certificate, received time.Time) time.Time {
	lifetime := certificate.NotAfter.Sub(certificate.NotBefore)
	due := certificate.NotBefore.Add(wait.Jitter(lifetime/3*2, 0.1))
	if soonest := received.Add(lifetime / 10); due.Before(soonest) {
		return soonest
	}
	return due
}
