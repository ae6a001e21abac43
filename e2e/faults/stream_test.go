package faults_test

import (
	"context"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// stream is a guest's stream, and what it has brought so far.
type stream struct {
	linkv1.LinkService_SyncClient

	mu       sync.Mutex
	received []*linkv1.SyncResponse
	err      error
}

// greet opens a stream and sends the inventory. It reads nothing.
func (g *guest) greet(ctx context.Context, inventory ...*linkv1.Holding) *stream {
	GinkgoHelper()
	opened, err := linkv1.NewLinkServiceClient(g.dial(ctx)).Sync(ctx)
	Expect(err).NotTo(HaveOccurred())
	s := &stream{LinkService_SyncClient: opened}
	// Recv says why a Send failed.
	_ = s.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Hello{Hello: &linkv1.Hello{ProtocolVersion: 1, ProcessId: g.process}}})
	s.report(&linkv1.Report{Holdings: inventory, InventoryComplete: true})
	return s
}

// connect returns a stream whose inventory the hub has answered.
func (g *guest) connect(ctx context.Context) *stream {
	GinkgoHelper()
	s := g.greet(ctx).listen()
	Eventually(ctx, s.answered).Should(BeTrue())
	return s
}

// listen collects what the stream brings, until it ends.
func (s *stream) listen() *stream {
	go func() {
		for s.note(s.Recv()) {
		}
	}()
	return s
}

func (s *stream) note(message *linkv1.SyncResponse, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err = err; err == nil {
		s.received = append(s.received, message)
	}
	return err == nil
}

// report returns false once the stream has ended.
func (s *stream) report(report *linkv1.Report) bool {
	return s.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: report}}) == nil
}

func (s *stream) messages() []*linkv1.SyncResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

// ended returns nil while the stream is open.
func (s *stream) ended() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *stream) answered() (bool, error) {
	return slices.ContainsFunc(s.messages(), func(m *linkv1.SyncResponse) bool { return m.GetAnswered() != nil }), s.ended()
}

// holdings are what a spoke would hold, had it obeyed every Apply.
func (s *stream) holdings() (held []*linkv1.Holding) {
	for _, message := range s.messages() {
		if apply := message.GetApply(); apply != nil {
			held = append(held, &linkv1.Holding{Key: apply.GetKey(), Hash: apply.GetHash(), State: linkv1.State_STATE_READY})
		}
	}
	return held
}

func configKey(name string) *linkv1.ObjectKey {
	return &linkv1.ObjectKey{Kind: spokev1.RegistryConfigKind, Name: name}
}
