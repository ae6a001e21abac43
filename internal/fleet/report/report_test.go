package report_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func keyOf(i int) kinds.Key { return kinds.Key{Kind: "Tuning", Name: fmt.Sprintf("%0253d", i)} }

func TestHealthyEntriesArePackedAndProblemsStayReadable(t *testing.T) {
	g := NewWithT(t)
	statuses := []*linkv1.ObjectStatus{
		{Key: wire.Key(keyOf(1)), Hash: 11, State: linkv1.State_STATE_READY, Nodes: []*linkv1.NodeCount{{Runtime: "docker", Ready: 2}}},
		{Key: wire.Key(keyOf(2)), State: linkv1.State_STATE_READY, Orphaned: true},
		{Key: wire.Key(keyOf(3)), Hash: 33, State: linkv1.State_STATE_FAILED, Causes: []*linkv1.Cause{wire.Cause("node-a", "Broken", "it broke")}},
	}
	var first, second hubv1.SpokeReport
	g.Expect(report.Fill(&first, statuses)).To(Succeed())
	g.Expect(first.Objects).To(Equal(hubv1.ObjectCount{Total: 3, Ready: 2, Failed: 1, Orphaned: 1}))
	g.Expect(first.Problems).To(HaveExactElements(HaveField("Name", keyOf(3).Name), HaveField("Name", keyOf(2).Name)))

	entries := entriesOf(g, &first)
	g.Expect(entries.Get(keyOf(1).ID()).GetHash()).To(BeEquivalentTo(11))
	g.Expect(entries.Get(keyOf(1).ID()).GetNodes()[0].GetReady()).To(BeEquivalentTo(2))
	g.Expect(entries.Get(keyOf(3).ID()).Causes).To(ConsistOf(hubv1.Cause{Node: "node-a", Reason: "Broken", Message: "it broke"}))

	slices.Reverse(statuses)
	g.Expect(report.Fill(&second, statuses)).To(Succeed())
	g.Expect(second).To(Equal(first))
}

func TestTheWorstReportFitsAndLosesNoState(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(1, 2))
	var statuses []*linkv1.ObjectStatus
	for i := range wire.MaxObjects {
		status := &linkv1.ObjectStatus{Key: wire.Key(keyOf(i)), Hash: random.Uint64(), State: linkv1.State_STATE_FAILED}
		for range wire.MaxCauses {
			status.Causes = append(status.Causes, wire.Cause(keyOf(i).Name, "Broken", strings.Repeat("<", 1000)))
			status.Nodes = append(status.Nodes, &linkv1.NodeCount{Runtime: fmt.Sprint(random.Uint64()), Failed: random.Int32()})
		}
		statuses = append(statuses, status)
	}
	var worst hubv1.SpokeReport
	g.Expect(report.Fill(&worst, statuses)).To(Succeed())
	encoded, err := json.Marshal(worst)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(len(encoded)).To(BeNumerically("<", report.MaxBytes))
	g.Expect(report.Size(&worst)).To(BeNumerically("~", len(encoded), 1_000))
	g.Expect(worst.Problems).NotTo(BeEmpty())
	g.Expect(entriesOf(g, &worst).Len()).To(Equal(wire.MaxObjects))
}
