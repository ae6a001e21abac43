package guest

import (
	"context"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Stream is a guest's stream, and what it has brought so far.
type Stream struct {
	linkv1.LinkService_SyncClient

	// opened belongs to the caller of Recv.
	opened bool

	mu       sync.Mutex
	received []*linkv1.SyncResponse
	err      error
}

// Greet opens a stream and sends the inventory. It reads nothing.
func (g *Guest) Greet(ctx context.Context, inventory ...*linkv1.ObjectStatus) *Stream {
	GinkgoHelper()
	opened, err := linkv1.NewLinkServiceClient(g.Dial(ctx)).Sync(ctx)
	Expect(err).NotTo(HaveOccurred())
	s := &Stream{LinkService_SyncClient: opened}
	// Recv says why a Send failed.
	_ = s.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Hello{Hello: &linkv1.Hello{ProtocolVersion: 1, ProcessId: g.Process}}})
	s.Report(&linkv1.Report{Objects: inventory, InventoryComplete: true})
	return s
}

// Recv skips the heartbeats of a hub that is slow to open the stream.
func (s *Stream) Recv() (*linkv1.SyncResponse, error) {
	for {
		message, err := s.LinkService_SyncClient.Recv()
		if s.opened || message.GetHeartbeat() == nil {
			s.opened = true
			return message, err
		}
	}
}

// Connect returns a stream whose inventory the hub has answered.
func (g *Guest) Connect(ctx context.Context, inventory ...*linkv1.ObjectStatus) *Stream {
	GinkgoHelper()
	s := g.Greet(ctx, inventory...).Listen()
	Eventually(ctx, s.Answered).Should(BeTrue())
	return s
}

// Listen collects what the stream brings, until it ends.
func (s *Stream) Listen() *Stream {
	go func() {
		for s.note(s.Recv()) {
		}
	}()
	return s
}

func (s *Stream) note(message *linkv1.SyncResponse, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err = err; err == nil {
		s.received = append(s.received, message)
	}
	return err == nil
}

// Report sends a report. It returns false once the stream has ended.
func (s *Stream) Report(report *linkv1.Report) bool {
	return s.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: report}}) == nil
}

// Messages returns what the stream has brought so far.
func (s *Stream) Messages() []*linkv1.SyncResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

// Ended returns nil while the stream is open.
func (s *Stream) Ended() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Answered reports whether the hub has answered the inventory.
func (s *Stream) Answered() (bool, error) {
	return slices.ContainsFunc(s.Messages(), func(m *linkv1.SyncResponse) bool { return m.GetAnswered() != nil }), s.Ended()
}

// Objects are what a spoke would hold, had it obeyed every Apply.
func (s *Stream) Objects() (held []*linkv1.ObjectStatus) {
	for _, message := range s.Messages() {
		if apply := message.GetApply(); apply != nil {
			held = append(held, &linkv1.ObjectStatus{Key: apply.GetKey(), Hash: apply.GetHash(), State: linkv1.State_STATE_READY})
		}
	}
	return held
}

// Applied returns the names of the objects that the hub has sent.
func (s *Stream) Applied() (applied []string) {
	for _, held := range s.Objects() {
		applied = append(applied, held.GetKey().GetName())
	}
	return applied
}

// Withdrawn returns the names of the objects that the hub has withdrawn.
func (s *Stream) Withdrawn() (withdrawn []string) {
	for _, message := range s.Messages() {
		if withdraw := message.GetWithdraw(); withdraw != nil {
			withdrawn = append(withdrawn, withdraw.GetKey().GetName())
		}
	}
	return withdrawn
}
