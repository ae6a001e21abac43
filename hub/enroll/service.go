// Package enroll admits clusters to the fleet: it checks a join token, pins the
// cluster's key on its Spoke, and has cert-manager sign a client certificate.
// Every step can be repeated, so a crash or a lost reply locks nobody out.
package enroll

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// callTimeout bounds one enrolment, its wait for a turn included.
	callTimeout = 45 * time.Second

	// maxConcurrent bounds the enrolments that use the API server at once.
	maxConcurrent = 16
)

var enrolments = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "hubward_enrollments_total",
	Help: "Enrolments and renewals, by gRPC status code.",
}, []string{"code"})

// Service implements the EnrollmentService.
type Service struct {
	linkv1.UnimplementedEnrollmentServiceServer

	cache  client.Reader
	api    client.Client
	signer *Signer
	ca     func() []byte
	turns  *semaphore.Weighted

	// spending keeps this replica's enrolments from conflicting with each other
	// over one token.
	spending sync.Mutex
}

// NewService returns a service that hands out what ca returns as the gateway's
// CA. api must not be cached.
func NewService(cache client.Reader, api client.Client, signer *Signer, ca func() []byte) *Service {
	return &Service{cache: cache, api: api, signer: signer, ca: ca, turns: semaphore.NewWeighted(maxConcurrent)}
}

// Enroll signs a request whose key is pinned, or which a token allows to be.
func (s *Service) Enroll(ctx context.Context, in *linkv1.EnrollRequest) (_ *linkv1.EnrollResponse, err error) {
	defer func() { enrolments.WithLabelValues(status.Code(err).String()).Inc() }()

	req, err := parseRequest(in.GetCsr())
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the certificate request is refused: %v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	logger := log.FromContext(ctx).WithValues("spoke", req.name)

	certificate, err := s.enroll(ctx, req, in.GetToken())
	if _, refused := status.FromError(err); !refused {
		logger.Error(err, "Enrolment failed")
		return nil, status.Errorf(codes.Unavailable, "the hub could not enrol %q: %v", req.name, err)
	}
	if err != nil {
		logger.Info("Refused an enrolment", "reason", status.Convert(err).Message())
		return nil, err
	}
	logger.Info("Issued a certificate")
	return &linkv1.EnrollResponse{Certificate: certificate, Ca: s.ca()}, nil
}

func (s *Service) enroll(ctx context.Context, req request, secret string) ([]byte, error) {
	// The cache goes first, so that a stranger costs the API server nothing.
	var tokens hubv1.JoinTokenList
	if err := s.cache.List(ctx, &tokens, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing JoinTokens: %w", err)
	}
	token, refusal := chooseToken(tokens.Items, secret, req, time.Now())
	spoke, err := getSpoke(ctx, s.cache, req.name)
	if err != nil {
		return nil, err
	}
	if refusal != nil && !pinned(spoke, req) {
		return nil, refusal
	}

	if err := s.turns.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("waiting behind other enrolments: %w", err)
	}
	defer s.turns.Release(1)

	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		spoke, err := getSpoke(ctx, s.api, req.name)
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
		if err := s.spend(ctx, token, req); err != nil {
			return err
		}
		return s.pin(ctx, spoke, token, req)
	})
	if err != nil {
		return nil, err
	}
	return s.signer.sign(ctx, req)
}

// spend binds one use of the token to the request's name and key.
func (s *Service) spend(ctx context.Context, cached *hubv1.JoinToken, req request) error {
	s.spending.Lock()
	defer s.spending.Unlock()

	token := &hubv1.JoinToken{}
	if err := s.api.Get(ctx, client.ObjectKeyFromObject(cached), token); err != nil {
		return fmt.Errorf("reading the JoinToken: %w", err)
	}
	if !hasSecret(token, cached.Spec.SecretSHA256) {
		return status.Error(codes.Unauthenticated, "the JoinToken's secret has just been changed")
	}
	if err := checkToken(token, req, time.Now()); err != nil || slices.Contains(token.Status.Uses, req.use()) {
		return err
	}
	token.Status.Uses = append(token.Status.Uses, req.use())
	token.Status.Used++
	if err := s.api.Status().Update(ctx, token); err != nil {
		return fmt.Errorf("recording the JoinToken's use: %w", err)
	}
	return nil
}

// pin makes the Spoke, or adopts it if it is not nil.
func (s *Service) pin(ctx context.Context, spoke *hubv1.Spoke, token *hubv1.JoinToken, req request) error {
	exists := spoke != nil
	if !exists {
		spoke = &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: req.name}}
	}
	before := spoke.DeepCopy()
	metav1.SetMetaDataAnnotation(&spoke.ObjectMeta, hubv1.KeyAnnotation, req.key)
	for key, value := range token.Spec.Labels {
		if !metav1.HasLabel(spoke.ObjectMeta, key) {
			metav1.SetMetaDataLabel(&spoke.ObjectMeta, key, string(value))
		}
	}
	var err error
	if exists {
		err = s.api.Patch(ctx, spoke, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	} else {
		err = s.api.Create(ctx, spoke)
	}
	if err != nil {
		return fmt.Errorf("pinning the key on the Spoke: %w", err)
	}
	return nil
}

// getSpoke returns nil if there is none.
func getSpoke(ctx context.Context, reader client.Reader, name string) (*hubv1.Spoke, error) {
	spoke := &hubv1.Spoke{}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, spoke); err != nil {
		return nil, client.IgnoreNotFound(fmt.Errorf("reading the Spoke: %w", err))
	}
	return spoke, nil
}
