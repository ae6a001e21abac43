package gateway

import (
	"fmt"
	"strings"
	"testing"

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

// object reports the key with the hash 1.
func object(state linkv1.State) *linkv1.Report {
	return &linkv1.Report{Objects: []*linkv1.ObjectStatus{{Key: wire.Key(key), Hash: 1, State: state}}}
}

// conversation plays one stream against an objectTable.
type conversation struct {
	*WithT
	objects *objectTable
}

func converse(t *testing.T) conversation { return conversation{NewWithT(t), newObjectTable()} }

func (c conversation) receives(report *linkv1.Report) []kinds.Key {
	toDecide, err := c.objects.record(report)
	c.Expect(err).NotTo(HaveOccurred())
	return toDecide
}

func (c conversation) instructs(action placement.Action, hash uint64) *linkv1.SyncResponse {
	return c.objects.instruct(key, placement.Decision{Action: action, Apply: &linkv1.Apply{Hash: hash}})
}

// isUrgent reports whether the report would be written before progress is.
func (c conversation) isUrgent() bool {
	return c.objects.urgency() != writeLater
}

func TestOnlyDifferencesAreSent(t *testing.T) {
	c := converse(t)
	c.Expect(c.instructs(placement.Withdraw, 0)).To(BeNil())
	c.Expect(c.instructs(placement.Orphan, 0)).To(BeNil())

	c.Expect(c.receives(object(linkv1.State_STATE_READY))).To(ConsistOf(key))
	c.Expect(c.instructs(placement.Apply, 1)).To(BeNil())
	c.Expect(c.instructs(placement.Keep, 0)).To(BeNil())
	c.Expect(c.instructs(placement.Apply, 2).GetApply()).NotTo(BeNil())
	c.Expect(c.instructs(placement.Apply, 2)).To(BeNil())
}

func TestAChangeThatIsTakenBackBeforeTheSpokeAnswersIsSent(t *testing.T) {
	for _, detour := range []placement.Action{placement.Apply, placement.Withdraw, placement.Orphan} {
		c := converse(t)
		c.receives(object(linkv1.State_STATE_READY))
		c.Expect(c.instructs(detour, 2)).NotTo(BeNil())
		c.receives(object(linkv1.State_STATE_READY))
		c.Expect(c.instructs(placement.Apply, 1).GetApply()).NotTo(BeNil())
	}
}

func TestAReleaseThatCrossesAnApplyIsDecidedAgain(t *testing.T) {
	c := converse(t)
	c.receives(object(linkv1.State_STATE_READY))
	c.instructs(placement.Withdraw, 0)
	c.instructs(placement.Apply, 1)
	c.Expect(c.receives(&linkv1.Report{Released: []*linkv1.ObjectKey{wire.Key(key)}})).To(ConsistOf(key))
	c.Expect(c.instructs(placement.Apply, 1).GetApply()).NotTo(BeNil())
}

func TestProgressWaitsButAnOutcomeDoesNot(t *testing.T) {
	c := converse(t)
	c.instructs(placement.Apply, 1)
	c.receives(object(linkv1.State_STATE_PROGRESSING))
	c.Expect(c.isUrgent()).To(BeFalse())
	c.receives(object(linkv1.State_STATE_READY))
	c.Expect(c.isUrgent()).To(BeTrue())

	c.objects.instruct(kinds.Key{Kind: "Tuning", Name: "slow"}, placement.Decision{Action: placement.Apply, Apply: &linkv1.Apply{Hash: 7}})
	c.Expect(c.isUrgent()).To(BeFalse())
	c.receives(object(linkv1.State_STATE_FAILED))
	c.Expect(c.isUrgent()).To(BeTrue())
}

func TestWhatASpokeClaimsIsBounded(t *testing.T) {
	c := converse(t)
	report, long := object(99), strings.Repeat("\x1b", 10_000)
	for range 100 {
		report.Objects[0].Causes = append(report.Objects[0].Causes, &linkv1.Cause{Node: long, Reason: long, Message: long})
		report.Objects[0].Nodes = append(report.Objects[0].Nodes, &linkv1.NodeCount{Runtime: long, Ready: -1})
	}
	c.receives(report)
	got := c.objects.snapshot()[0].Status
	c.Expect(proto.Size(got)).To(BeNumerically("<", 4<<10))
	c.Expect(got.GetCauses()[0].GetMessage()).NotTo(ContainSubstring("\x1b"))
	c.Expect(got.GetNodes()[0].GetReady()).To(BeZero())
	c.Expect(got.GetState()).To(Equal(linkv1.State_STATE_PROGRESSING))

	flood := &linkv1.Report{}
	for i := range wire.MaxObjects {
		flood.Objects = append(flood.Objects, &linkv1.ObjectStatus{Key: &linkv1.ObjectKey{Kind: "Tuning", Name: fmt.Sprint(i)}})
	}
	_, err := c.objects.record(flood)
	c.Expect(status.Code(err)).To(Equal(codes.ResourceExhausted))

	_, err = newObjectTable().record(&linkv1.Report{Objects: []*linkv1.ObjectStatus{{Key: &linkv1.ObjectKey{Kind: "Tuning", Name: "a\nb"}}}})
	c.Expect(status.Code(err)).To(Equal(codes.InvalidArgument))
}

func TestAFullClusterGetsAnObjectOnceItHasRoom(t *testing.T) {
	c, full := converse(t), &linkv1.Report{}
	for i := range wire.MaxObjects {
		full.Objects = append(full.Objects, &linkv1.ObjectStatus{Key: &linkv1.ObjectKey{Kind: "Tuning", Name: fmt.Sprint(i)}})
	}
	c.receives(full)
	c.Expect(c.instructs(placement.Apply, 1)).To(BeNil())
	c.Expect(c.receives(&linkv1.Report{Released: []*linkv1.ObjectKey{full.GetObjects()[0].GetKey()}})).To(ContainElement(key))
	c.Expect(c.instructs(placement.Apply, 1)).NotTo(BeNil())
}

func TestEveryFieldOfAnObjectsStatusComesBack(t *testing.T) {
	c := converse(t)
	whole := &linkv1.ObjectStatus{
		Key: wire.Key(key), Hash: 1, State: linkv1.State_STATE_FAILED, Orphaned: true,
		Causes: []*linkv1.Cause{wire.Cause("node-a", "Broken", "it broke")}, Nodes: []*linkv1.NodeCount{{Runtime: "docker", Failed: 1}},
		Replicas: &linkv1.ReplicaCount{Desired: 2}, Savings: wire.BoundSavings(&linkv1.Savings{}), ProgressingNodes: []string{"node-b"},
		Contents: &linkv1.Contents{Total: 1, Objects: []*linkv1.ObjectHealth{{Object: "Deployment web", State: linkv1.State_STATE_FAILED, Message: "it broke"}}},
	}
	fields := whole.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		c.Expect(whole.ProtoReflect().Has(fields.Get(i))).To(BeTrue(), "set %s here, and in sanitize", fields.Get(i).Name())
	}
	c.receives(&linkv1.Report{Objects: []*linkv1.ObjectStatus{whole}})
	c.Expect(c.objects.urgency()).To(Equal(writeFirst))
	got := c.objects.snapshot()
	c.Expect(got).To(HaveLen(1))
	got[0].Status.Key, got[0].Status.Hash = wire.Key(got[0].Key), got[0].Hash
	c.Expect(proto.Equal(got[0].Status, whole)).To(BeTrue())
	c.Expect(c.objects.urgency()).To(Equal(writeNow))
}

func TestAReleaseLeavesNothingToWaitFor(t *testing.T) {
	c := converse(t)
	c.receives(object(linkv1.State_STATE_READY))
	c.instructs(placement.Withdraw, 0)
	c.Expect(c.isUrgent()).To(BeFalse())
	c.receives(&linkv1.Report{Released: []*linkv1.ObjectKey{wire.Key(key)}})
	c.Expect(c.isUrgent()).To(BeTrue())
}
