package gateway

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var key = kinds.Key{Kind: "RegistryConfig", Name: "mirror"}

// holding reports the key with the hash 1.
func holding(state linkv1.State) *linkv1.Report {
	return &linkv1.Report{Holdings: []*linkv1.Holding{{Key: wire.Key(key), Hash: 1, State: state}}}
}

// conversation plays one stream against a ledger.
type conversation struct {
	*WithT
	ledger *ledger
}

func converse(t *testing.T) conversation { return conversation{NewWithT(t), newLedger()} }

func (c conversation) hears(report *linkv1.Report) []kinds.Key {
	surprises, err := c.ledger.record(report)
	c.Expect(err).NotTo(HaveOccurred())
	return surprises
}

func (c conversation) says(action placement.Action, hash uint64) *linkv1.SyncResponse {
	return c.ledger.instruct(key, action, &linkv1.Apply{Hash: hash})
}

// isUrgent reports whether the report would be written before mere progress is.
func (c conversation) isUrgent() bool {
	lull, longest := c.ledger.patience()
	return lull < longest
}

func TestALargeReportWaitsLongerUnlessSomethingFails(t *testing.T) {
	c, report := converse(t), &linkv1.Report{}
	for i := range 4000 {
		report.Holdings = append(report.Holdings, &linkv1.Holding{
			Key: wire.Key(kinds.Key{Kind: key.Kind, Name: "mirror-" + strconv.Itoa(i)}), Hash: 1, State: linkv1.State_STATE_READY,
		})
	}
	c.hears(report)
	lull, longest := c.ledger.patience()
	c.Expect([]time.Duration{lull, longest}).To(HaveExactElements(400*time.Millisecond, 8*time.Second))

	c.hears(holding(linkv1.State_STATE_FAILED))
	lull, _ = c.ledger.patience()
	c.Expect(lull).To(BeZero())
}

func TestOnlyDifferencesAreSent(t *testing.T) {
	c := converse(t)
	c.Expect(c.says(placement.Withdraw, 0)).To(BeNil())
	c.Expect(c.says(placement.Orphan, 0)).To(BeNil())

	c.Expect(c.hears(holding(linkv1.State_STATE_READY))).To(ConsistOf(key))
	c.Expect(c.says(placement.Apply, 1)).To(BeNil())
	c.Expect(c.says(placement.Keep, 0)).To(BeNil())
	c.Expect(c.says(placement.Apply, 2).GetApply()).NotTo(BeNil())
	c.Expect(c.says(placement.Apply, 2)).To(BeNil())
}

func TestAChangeThatIsTakenBackBeforeTheSpokeAnswersIsSent(t *testing.T) {
	for _, detour := range []placement.Action{placement.Apply, placement.Withdraw, placement.Orphan} {
		c := converse(t)
		c.hears(holding(linkv1.State_STATE_READY))
		c.Expect(c.says(detour, 2)).NotTo(BeNil())
		c.hears(holding(linkv1.State_STATE_READY))
		c.Expect(c.says(placement.Apply, 1).GetApply()).NotTo(BeNil())
	}
}

func TestAReleaseThatCrossesAnApplyIsDecidedAgain(t *testing.T) {
	c := converse(t)
	c.hears(holding(linkv1.State_STATE_READY))
	c.says(placement.Withdraw, 0)
	c.says(placement.Apply, 1)
	c.Expect(c.hears(&linkv1.Report{Released: []*linkv1.ObjectKey{wire.Key(key)}})).To(ConsistOf(key))
	c.Expect(c.says(placement.Apply, 1).GetApply()).NotTo(BeNil())
}

func TestProgressWaitsButAnOutcomeDoesNot(t *testing.T) {
	c := converse(t)
	c.says(placement.Apply, 1)
	c.hears(holding(linkv1.State_STATE_PROGRESSING))
	c.Expect(c.isUrgent()).To(BeFalse())
	c.hears(holding(linkv1.State_STATE_READY))
	c.Expect(c.isUrgent()).To(BeTrue())

	c.ledger.instruct(kinds.Key{Kind: "Tuning", Name: "slow"}, placement.Apply, &linkv1.Apply{Hash: 7})
	c.Expect(c.isUrgent()).To(BeFalse())
	c.hears(holding(linkv1.State_STATE_FAILED))
	c.Expect(c.isUrgent()).To(BeTrue())
}

func TestWhatASpokeClaimsIsBounded(t *testing.T) {
	c := converse(t)
	report, long := holding(99), strings.Repeat("\x1b", 10_000)
	for range 100 {
		report.Holdings[0].Causes = append(report.Holdings[0].Causes, &linkv1.Cause{Node: long, Reason: long, Message: long})
		report.Holdings[0].Nodes = append(report.Holdings[0].Nodes, &linkv1.NodeCount{Runtime: long, Ready: -1})
	}
	c.hears(report)
	held := c.ledger.snapshot()[0]
	c.Expect(proto.Size(held)).To(BeNumerically("<", 4<<10))
	c.Expect(held.GetCauses()[0].GetMessage()).NotTo(ContainSubstring("\x1b"))
	c.Expect(held.GetNodes()[0].GetReady()).To(BeZero())
	c.Expect(held.GetState()).To(Equal(linkv1.State_STATE_PROGRESSING))

	flood := &linkv1.Report{}
	for i := range wire.MaxObjects {
		flood.Holdings = append(flood.Holdings, &linkv1.Holding{Key: &linkv1.ObjectKey{Kind: "Tuning", Name: fmt.Sprint(i)}})
	}
	_, err := c.ledger.record(flood)
	c.Expect(status.Code(err)).To(Equal(codes.ResourceExhausted))

	_, err = newLedger().record(&linkv1.Report{Holdings: []*linkv1.Holding{{Key: &linkv1.ObjectKey{Kind: "Tuning", Name: "a\nb"}}}})
	c.Expect(status.Code(err)).To(Equal(codes.InvalidArgument))
}

func TestAFullClusterGetsAnObjectOnceItHasRoom(t *testing.T) {
	c, full := converse(t), &linkv1.Report{}
	for i := range wire.MaxObjects {
		full.Holdings = append(full.Holdings, &linkv1.Holding{Key: &linkv1.ObjectKey{Kind: "Tuning", Name: fmt.Sprint(i)}})
	}
	c.hears(full)
	c.Expect(c.says(placement.Apply, 1)).To(BeNil())
	c.Expect(c.hears(&linkv1.Report{Released: []*linkv1.ObjectKey{full.GetHoldings()[0].GetKey()}})).To(ContainElement(key))
	c.Expect(c.says(placement.Apply, 1)).NotTo(BeNil())
}

func TestEveryFieldOfAHoldingComesBack(t *testing.T) {
	c := converse(t)
	whole := &linkv1.Holding{
		Key: wire.Key(key), Hash: 1, State: linkv1.State_STATE_FAILED, Orphaned: true,
		Causes: []*linkv1.Cause{wire.Cause("node-a", "Broken", "it broke")}, Nodes: []*linkv1.NodeCount{{Runtime: "docker", Failed: 1}},
		Replicas: &linkv1.ReplicaCount{Desired: 2}, Savings: wire.BoundSavings(&linkv1.Savings{}),
	}
	fields := whole.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		c.Expect(whole.ProtoReflect().Has(fields.Get(i))).To(BeTrue(), "set %s here, and in expand", fields.Get(i).Name())
	}
	c.hears(&linkv1.Report{Holdings: []*linkv1.Holding{whole}})
	c.Expect(c.ledger.hasNews()).To(BeTrue())
	c.Expect(c.ledger.snapshot()).To(ConsistOf(Satisfy(func(h *linkv1.Holding) bool { return proto.Equal(h, whole) })))
	c.Expect(c.ledger.hasNews()).To(BeFalse())
}

func TestAReleaseLeavesNothingToWaitFor(t *testing.T) {
	c := converse(t)
	c.hears(holding(linkv1.State_STATE_READY))
	c.says(placement.Withdraw, 0)
	c.Expect(c.isUrgent()).To(BeFalse())
	c.hears(&linkv1.Report{Released: []*linkv1.ObjectKey{wire.Key(key)}})
	c.Expect(c.isUrgent()).To(BeTrue())
}
