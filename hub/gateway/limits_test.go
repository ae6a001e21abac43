package gateway

import (
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/proto"

	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestASpokeThatKeepsItsPaceIsNeverRefused(t *testing.T) {
	g, s := NewWithT(t), &session{budget: wire.NewBudget(), sends: &timedStream{}, pending: wire.NewPending()}
	now, pace, message := time.Now(), wire.NewPace(), &linkv1.SyncRequest{}
	for range 200_000 {
		now = now.Add(pace.ReserveN(now, wire.Cost(message)).DelayFrom(now))
		if err := s.enforceLimits(message, now); err != nil {
			t.Fatal(err)
		}
	}
	var err error
	for range wire.BurstBytes/wire.MinCost + 1 {
		err = s.enforceLimits(message, now)
	}
	g.Expect(err).To(MatchError(ContainSubstring("a cluster may send 32 MiB at once")))
}

type deafStream struct {
	linkv1.LinkService_SyncServer

	reads chan struct{}
}

func (s deafStream) Send(*linkv1.SyncResponse) error {
	<-s.reads
	return nil
}

func TestASpokeThatTalksAndReadsNothingIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, deaf := NewWithT(t), deafStream{reads: make(chan struct{})}
		s := &session{budget: wire.NewBudget(), sends: &timedStream{LinkService_SyncServer: deaf}, pending: wire.NewPending()}
		sent := make(chan error)
		go func() { sent <- s.sends.Send(nil) }()
		synctest.Wait()
		g.Expect(s.enforceLimits(nil, time.Now().Add(wire.SilenceTimeout))).To(Succeed())
		g.Expect(s.enforceLimits(nil, time.Now().Add(time.Minute))).To(MatchError(ContainSubstring("has read nothing")))
		close(deaf.reads)
		g.Expect(<-sent).To(Succeed())
		g.Expect(s.enforceLimits(nil, time.Now().Add(time.Hour))).To(Succeed())
	})
}

func TestReconnectingDoesNotRefillAFloodsBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, admitted := NewWithT(t), newAdmission()
		streamsUntilRefused := func(name string, spent int) (streams int) {
			for ; streams < 1000; streams++ {
				budget, leave, err := admitted.enter(caller{name: name})
				if err != nil {
					break
				}
				budget.AllowN(time.Now(), spent)
				leave()
			}
			return streams
		}
		g.Expect(streamsUntilRefused("flooder", wire.BurstBytes)).To(Equal(2))
		g.Expect(streamsUntilRefused("restless", 100<<10)).To(Equal(streamBurst))
	})
}

func TestStreamsOpenInTurnButDoNotWaitForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, admitted := NewWithT(t), newAdmission()
		written, outcomes := make(chan struct{}), make(chan error)
		open := func(count int) {
			for range count {
				go func() {
					outcomes <- admitted.withSlot(t.Context(), func(context.Context) error { <-written; return nil })
				}()
			}
		}
		start := time.Now()
		open(maxOpening + 1)
		g.Expect(<-outcomes).To(MatchError(ContainSubstring("the gateway is busy")))
		g.Expect(time.Since(start)).To(Equal(maxSlotWait))

		open(5000)
		synctest.Wait()
		close(written)
		for range maxOpening + 5000 {
			g.Expect(<-outcomes).To(Succeed())
		}
	})
}

func TestAnUnauthenticatedClientMaySendOnlySoMuch(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		defer far.Close()
		_, _ = far.Write(make([]byte, 2*maxUnauthenticatedBytes)) // The reader hangs up.
	}()
	_, err := io.ReadAll(&meteredConn{Conn: near, allowance: maxUnauthenticatedBytes})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("a caller with no certificate may send")))
}

func TestTheFullestReportHasFieldsToSpare(t *testing.T) {
	g, word := NewWithT(t), strings.Repeat("w", 8)
	amounts := &linkv1.SavedAmounts{Millicores: 1, MemoryBytes: 1, StorageBytes: 1, LoadBalancers: 1}
	full := &linkv1.ObjectStatus{
		Key: &linkv1.ObjectKey{Kind: word, Namespace: word, Name: word}, Hash: 1, State: 1, Orphaned: true,
		Nodes:    slices.Repeat([]*linkv1.NodeCount{{Runtime: word, Ready: 1, Progressing: 1, Failed: 1, Unsupported: 1}}, wire.MaxRuntimes),
		Causes:   slices.Repeat([]*linkv1.Cause{wire.Cause(word, word, word)}, wire.MaxCauses),
		Replicas: &linkv1.ReplicaCount{Desired: 1, Ready: 1},
		Savings: &linkv1.Savings{
			Free: amounts, Add: amounts, Targets: 1, Changes: 1, AtRisk: 1, WithoutData: 1,
			Largest: slices.Repeat([]*linkv1.Saving{{Kind: word, Namespace: word, Name: word, Recommender: word, Free: amounts}}, savings.MaxLargest),
		},
	}
	report := &linkv1.Report{Objects: slices.Repeat([]*linkv1.ObjectStatus{full}, wire.ObjectsPerReport)}
	data, err := proto.Marshal(report)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(countFields(data, report.ProtoReflect().Descriptor())).To(And(BeNumerically(">", 30_000), BeNumerically("<", 40_000)))
}
