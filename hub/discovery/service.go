package discovery

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// queueTimeout is how long a call waits for the rate limit before it is refused.
	queueTimeout = time.Second

	// offersInterval is the least time between two notices that offers changed.
	offersInterval = 200 * time.Millisecond
)

// Caller returns the Spoke that makes a call, or an error to refuse it with.
type Caller func(context.Context) (*hubv1.Spoke, error)

// Service is the MarketService. It runs on every replica.
type Service struct {
	linkv1.UnimplementedMarketServiceServer

	hub     ctrlcluster.Cluster
	caller  Caller
	index   *index
	parties *parties
	synced  chan struct{}
}

// NewService returns a service, which the caller starts.
func NewService(hub ctrlcluster.Cluster, caller Caller) *Service {
	return &Service{hub: hub, caller: caller, index: newIndex(), parties: newParties(), synced: make(chan struct{})}
}

// Start fills the index, which then follows the cache.
func (s *Service) Start(ctx context.Context) error {
	cache := s.hub.GetCache()
	if err := errors.Join(
		kube.Follow(ctx, cache, &hubv1.Spoke{}, func(spoke *hubv1.Spoke, deleted bool) {
			was := s.index.reachOf(spoke.Name)
			if s.index.setSpoke(spoke, deleted) {
				s.parties.offersChanged()
			}
			if s.index.reachOf(spoke.Name) != was {
				s.parties.providerChanged(spoke.Name)
			}
			if deleted {
				s.parties.forget(spoke.Name)
			}
		}),
		kube.Follow(ctx, cache, &hubv1.SpokeReport{}, func(report *hubv1.SpokeReport, deleted bool) {
			if s.index.setReport(report, deleted) {
				s.parties.offersChanged()
			}
		}),
		kube.Follow(ctx, cache, &hubv1.Contract{}, s.parties.contractChanged),
	); err != nil {
		return err
	}
	close(s.synced)
	return nil
}

// admit returns the calling Spoke, once the rate limit allows the call.
func (s *Service) admit(ctx context.Context) (*hubv1.Spoke, error) {
	spoke, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	queued, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	if s.parties.limiter(spoke.Name).Wait(queued) != nil {
		return nil, status.Errorf(codes.ResourceExhausted, "a cluster may call the market %d times a second", callsPerSecond)
	}
	select {
	case <-s.synced:
		return spoke, nil
	case <-queued.Done():
		return nil, status.Error(codes.Unavailable, "the gateway is starting")
	}
}

// Find returns the best offers.
func (s *Service) Find(ctx context.Context, request *linkv1.FindRequest) (*linkv1.FindResponse, error) {
	buyer, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	q, err := compile(request, buyer)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	// Following begins before the query, so that no change falls in between.
	if request.GetFollow() {
		s.parties.follow(buyer.Name)
	}
	return s.index.find(q), nil
}

// Watch tells a cluster which of its contracts have changed, and whether the offers have.
func (s *Service) Watch(_ *linkv1.WatchRequest, stream linkv1.MarketService_WatchServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	spoke, err := s.admit(ctx)
	if err != nil {
		return err
	}
	w, done := s.parties.watch(spoke.Name, cancel)
	defer done()

	var (
		offersDue  <-chan time.Time
		offersSent time.Time
	)
	for {
		notice := &linkv1.WatchResponse{Offers: true}
		select {
		case <-ctx.Done():
			return status.Error(codes.Aborted, "a newer Watch has taken over")
		case <-offersDue:
		case <-w.ready:
			notice = s.parties.take(w)
			if wait := offersInterval - time.Since(offersSent); notice.GetOffers() && wait > 0 {
				notice.Offers, offersDue = false, time.After(wait)
			}
		}
		if notice.GetOffers() {
			offersSent, offersDue = time.Now(), nil
		}
		if _, err := s.caller(ctx); err != nil {
			return err
		}
		if err := stream.Send(notice); err != nil {
			return err
		}
	}
}
