// Package enroll admits clusters to the fleet: it checks a join token, pins the
// cluster's key on its Spoke, and has cert-manager sign a client certificate.
// Every step can be repeated, so a crash or a lost reply locks nobody out.
package enroll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// enrollTimeout bounds one enrolment, once it has a slot.
	enrollTimeout = 45 * time.Second

	// maxConcurrent bounds the enrolments that use the API server at once. The others wait in order,
	// until their spoke would time out.
	maxConcurrent = 32
	maxSlotWait   = wire.EnrollTimeout - enrollTimeout
)

var enrolments = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "hubward_enrollments_total",
	Help: "Enrolments and renewals, by gRPC status code.",
}, []string{"code"})

// Options are a Service's dependencies.
type Options struct {
	// Cache must have the indexes that Index adds. API is not cached.
	Cache client.Reader
	API   client.Client

	Signer      *Signer
	Credentials *trust.Credentials
	Events      *announce.Recorder
}

// Service implements the EnrollmentService.
type Service struct {
	linkv1.UnimplementedEnrollmentServiceServer
	Options

	throttle *throttle
	slots    *semaphore.Weighted
	spender  *spender
}

// NewService returns a service.
func NewService(opts Options) *Service {
	return &Service{
		Options: opts, throttle: newThrottle(), slots: semaphore.NewWeighted(maxConcurrent),
		spender: &spender{cache: opts.Cache, api: opts.API, waiting: map[string][]*use{}},
	}
}

// Enroll signs a request whose key is pinned, or which a token allows to be.
func (s *Service) Enroll(ctx context.Context, in *linkv1.EnrollRequest) (_ *linkv1.EnrollResponse, err error) {
	defer func() { enrolments.WithLabelValues(status.Code(err).String()).Inc() }()

	req, err := parseRequest(in.GetCsr())
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the certificate request is refused: %v", err)
	}
	logger := log.FromContext(ctx).WithValues("spoke", req.name)
	cached, err := getSpoke(ctx, s.Cache, req.name)
	var issued *linkv1.EnrollResponse
	if err == nil {
		issued, err = s.enroll(ctx, req, in.GetToken(), pinned(cached, req))
	}
	refusal, refused := status.FromError(err)
	switch {
	case err == nil:
		logger.Info("Issued a certificate")
	case ctx.Err() != nil:
		err = status.FromContextError(ctx.Err()).Err()
	case !refused:
		logger.Error(err, "Enrolment failed")
		err = status.Errorf(codes.Unavailable, "the hub could not enrol %q: %v", req.name, err)
	default:
		logger.Info("Refused an enrolment", "reason", refusal.Message())
		if checkRevoked(cached) == nil {
			s.Events.Record(cached, announce.Refused, "refused an enrolment: "+refusal.Message())
		}
	}
	return issued, err
}

// enroll checks the request against the cache first, so that an unauthenticated client costs the API
// server nothing. known says whether the cached Spoke has the request's key.
func (s *Service) enroll(ctx context.Context, req request, secret string, known bool) (*linkv1.EnrollResponse, error) {
	hash := wire.TokenHash(secret)
	var tokens hubv1.JoinTokenList
	if err := s.Cache.List(ctx, &tokens, client.MatchingFields{bySecret: bucket(hash)}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing JoinTokens: %w", err)
	}
	token, refusal := chooseToken(tokens.Items, secret, req, time.Now())
	if !known {
		right := slices.ContainsFunc(tokens.Items, func(t hubv1.JoinToken) bool { return hasSecret(&t, hash) })
		if err := cmp.Or(s.throttle.guess(origin(ctx), secret, right), refusal); err != nil {
			return nil, err
		}
	}
	if err := s.throttle.attempt(req, known); err != nil {
		return nil, err
	}

	waiting, stopWaiting := context.WithTimeout(ctx, maxSlotWait)
	defer stopWaiting()
	if s.slots.Acquire(waiting, 1) != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, limit.EnrollmentQueue.Busy("the hub is busy with other clusters that are enrolling")
	}
	defer s.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, enrollTimeout)
	defer cancel()

	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err := retry.OnError(retry.DefaultRetry, raced, func() error { return s.admit(ctx, req, token, refusal) }); err != nil {
		return nil, err
	}
	return s.issue(ctx, req)
}

// admit makes sure that the request's key is pinned. refusal says why there is no
// token, if there is none.
func (s *Service) admit(ctx context.Context, req request, token *hubv1.JoinToken, refusal error) error {
	spoke, err := getSpoke(ctx, s.API, req.name)
	if err != nil {
		return err
	}
	if err := checkRevoked(spoke); err != nil || pinned(spoke, req) {
		return err
	}
	if refusal != nil {
		return refusal
	}
	if err := checkClaim(spoke, token); err != nil {
		return err
	}
	if err := s.spender.spend(ctx, token, req); err != nil {
		return err
	}
	return s.pin(ctx, spoke, token, req)
}

// issue has the request signed, but returns no certificate that this gateway would refuse. The mounted
// CA can lag behind a new issuer, and a spoke that trusted only the new CA would be locked out.
func (s *Service) issue(ctx context.Context, req request) (*linkv1.EnrollResponse, error) {
	signed, err := s.Signer.sign(ctx, req)
	if err != nil {
		return nil, err
	}
	material := s.Credentials.Current()
	chain, err := certutil.ParseCertsPEM(signed)
	if err == nil {
		_, err = material.Verify(chain)
	}
	if err != nil {
		return nil, fmt.Errorf("the gateway would not accept what the issuer has signed; if that lasts, renew the Certificate hubward-gateway: %w", err)
	}
	return &linkv1.EnrollResponse{Certificate: signed, Ca: material.Bundle()}, nil
}
