package report_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func entriesOf(g Gomega, stored *hubv1.SpokeReport) report.Entries {
	unpacked, err := report.Unpack(stored)
	g.Expect(err).NotTo(HaveOccurred())
	return unpacked.Entries
}

func gzipped(g Gomega, data []byte) *hubv1.SpokeReport {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	g.Expect(compressor.Write(data)).To(Equal(len(data)))
	g.Expect(compressor.Close()).To(Succeed())
	return &hubv1.SpokeReport{Packed: packed.Bytes()}
}

func encoded(g Gomega, message proto.Message) []byte {
	data, err := proto.Marshal(message)
	g.Expect(err).NotTo(HaveOccurred())
	return data
}

// Format version 1 is what proto.Marshal and gzip make of a PackedReport.
func TestEntriesAreAGzippedPackedReportInBothDirections(t *testing.T) {
	g := NewWithT(t)
	whole := &linkv1.PackedObjectStatus{
		Id: uint64(keyOf(1).ID()), Hash: 7, State: linkv1.State_STATE_PROGRESSING, Nodes: []*linkv1.NodeCount{{Runtime: "docker", Progressing: 1}},
		Replicas: &linkv1.ReplicaCount{Desired: 2}, Savings: wire.BoundSavings(&linkv1.Savings{}), ProgressingNodes: []string{"node-a"},
	}
	fields := whole.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		g.Expect(whole.ProtoReflect().Has(fields.Get(i))).To(BeTrue(), "set %s here, in encodeRest and in Get", fields.Get(i).Name())
	}
	orphan := kinds.Key{Kind: "Zebra", Name: "without-a-hash"}
	bare := &linkv1.PackedObjectStatus{Id: uint64(orphan.ID())}
	want := encoded(g, &linkv1.PackedReport{Objects: []*linkv1.PackedObjectStatus{whole, bare}})

	entries := entriesOf(g, gzipped(g, want))
	g.Expect(entries.Len()).To(Equal(2))
	g.Expect(proto.Equal(entries.Get(keyOf(1).ID()).PackedObjectStatus, whole)).To(BeTrue())
	g.Expect(proto.Equal(entries.Get(orphan.ID()).PackedObjectStatus, bare)).To(BeTrue())
	g.Expect(entries.Get(keyOf(2).ID())).To(BeZero())

	var written hubv1.SpokeReport
	g.Expect(report.Fill(&written, []*linkv1.ObjectStatus{{Key: wire.Key(orphan)}, {
		Key: wire.Key(keyOf(1)), Hash: whole.GetHash(), State: whole.GetState(), Nodes: whole.GetNodes(),
		Replicas: whole.GetReplicas(), Savings: whole.GetSavings(), ProgressingNodes: whole.GetProgressingNodes(),
	}})).To(Succeed())
	reader, err := gzip.NewReader(bytes.NewReader(written.Packed))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(io.ReadAll(reader)).To(Equal(want))
}

func TestFieldsMayBeUnknownOrInAnyOrderButNotCutOff(t *testing.T) {
	g := NewWithT(t)
	backwards := slices.Concat(
		encoded(g, &linkv1.PackedObjectStatus{State: linkv1.State_STATE_READY}), encoded(g, &linkv1.PackedObjectStatus{Hash: 7}), encoded(g, &linkv1.PackedObjectStatus{Id: 5}),
	)
	data := protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1)
	data = protowire.AppendBytes(protowire.AppendTag(data, 1, protowire.BytesType), backwards)
	entries := entriesOf(g, gzipped(g, data))
	g.Expect(entries.Get(5).GetHash()).To(BeEquivalentTo(7))
	g.Expect(entries.State(5)).To(Equal(linkv1.State_STATE_READY))

	_, err := report.Unpack(gzipped(g, data[:len(data)-1]))
	g.Expect(err).To(MatchError(ContainSubstring("not a PackedReport")))
	_, err = report.Unpack(gzipped(g, bytes.Repeat([]byte{0x0a, 0}, 2*wire.MaxObjects)))
	g.Expect(err).To(MatchError(ContainSubstring("not a PackedReport")))
}

// FuzzEntries compares the reader with protobuf's own.
func FuzzEntries(f *testing.F) {
	seed, _ := proto.Marshal(&linkv1.PackedReport{Objects: []*linkv1.PackedObjectStatus{
		{Id: 1, Hash: 2, State: linkv1.State_STATE_READY, Nodes: []*linkv1.NodeCount{{Runtime: "docker", Ready: 1}}}, {Id: 3},
	}})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		g, want := NewWithT(t), &linkv1.PackedReport{}
		unpacked, err := report.Unpack(gzipped(g, data))
		if proto.Unmarshal(data, want) != nil || len(want.GetObjects()) > wire.MaxObjects {
			return
		}
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(unpacked.Entries.Len()).To(Equal(len(want.GetObjects())))
		for _, object := range want.GetObjects() {
			// The gateway writes no ID twice, and no field with a zero, so those may be read either way.
			alike := slices.DeleteFunc(slices.Clone(want.GetObjects()), func(other *linkv1.PackedObjectStatus) bool { return other.GetId() != object.GetId() })
			if got := unpacked.Entries.Get(names.Digest(object.GetId())); len(alike) == 1 && object.GetId() != 0 && object.GetHash() != 0 {
				g.Expect(got.GetHash()).To(Equal(object.GetHash()))
				g.Expect(got.GetState()).To(Equal(object.GetState()))
			}
		}
	})
}

func TestOnlyTheEntriesThatDifferHaveChanged(t *testing.T) {
	g := NewWithT(t)
	fill := func(statuses []*linkv1.ObjectStatus) report.Entries {
		var stored hubv1.SpokeReport
		g.Expect(report.Fill(&stored, statuses)).To(Succeed())
		return entriesOf(g, &stored)
	}
	statuses := make([]*linkv1.ObjectStatus, 20)
	for i := range statuses {
		statuses[i] = &linkv1.ObjectStatus{Key: wire.Key(keyOf(i)), Hash: 1, State: linkv1.State_STATE_READY}
	}
	before := fill(statuses)
	g.Expect(fill(statuses).ChangedSince(before)).To(BeEmpty())
	for i := range statuses {
		for what, edit := range map[string]func(*linkv1.ObjectStatus){
			"hash":  func(s *linkv1.ObjectStatus) { s.Hash = 2 },
			"state": func(s *linkv1.ObjectStatus) { s.State = linkv1.State_STATE_FAILED },
			"nodes": func(s *linkv1.ObjectStatus) { s.Nodes = []*linkv1.NodeCount{{Ready: 1}} },
			"cause": func(s *linkv1.ObjectStatus) { s.Causes = []*linkv1.Cause{wire.Cause("", "Broken", "")} },
		} {
			edited := slices.Clone(statuses)
			edited[i] = proto.CloneOf(edited[i])
			edit(edited[i])
			g.Expect(fill(edited).ChangedSince(before)).To(ConsistOf(keyOf(i).ID()), what)
		}
		without := fill(slices.Delete(slices.Clone(statuses), i, i+1))
		g.Expect(without.ChangedSince(before)).To(ConsistOf(keyOf(i).ID()), "gone")
		g.Expect(before.ChangedSince(without)).To(ConsistOf(keyOf(i).ID()), "new")
	}
}

// alike returns objects that are all ready on the same nodes.
func alike(n int) []report.Object {
	objects := make([]report.Object, n)
	ready := &linkv1.ObjectStatus{State: linkv1.State_STATE_READY, Nodes: []*linkv1.NodeCount{{Runtime: "containerd", Ready: 10}}}
	for i := range objects {
		name := strconv.Itoa(i)
		objects[i] = report.Object{Key: kinds.Key{Kind: "Tuning", Name: name}, Hash: uint64(names.DigestOf(name)), Status: ready}
	}
	return objects
}

func TestEntriesThatAreAlikeTakeNoAllocationEach(t *testing.T) {
	g, stored := NewWithT(t), &hubv1.SpokeReport{}
	g.Expect(report.FillWith(stored, alike(wire.MaxObjects))).To(Succeed())
	g.Expect(len(stored.Packed)).To(BeNumerically("<", 22*wire.MaxObjects))
	g.Expect(testing.AllocsPerRun(5, func() { entriesOf(g, stored) })).To(BeNumerically("<", wire.MaxObjects/10))
}

// BenchmarkOneChange packs a report, unpacks it, and finds the one entry that has changed.
func BenchmarkOneChange(b *testing.B) {
	for _, n := range []int{100, 4000} {
		b.Run(fmt.Sprint(n, " objects"), func(b *testing.B) {
			g, objects, stored := NewWithT(b), alike(n), &hubv1.SpokeReport{}
			g.Expect(report.FillWith(stored, objects)).To(Succeed())
			for before := entriesOf(g, stored); b.Loop(); {
				objects[0].Hash++
				g.Expect(report.FillWith(stored, objects)).To(Succeed())
				after := entriesOf(g, stored)
				g.Expect(after.ChangedSince(before)).To(HaveLen(1))
				before = after
			}
			b.ReportMetric(float64(len(stored.Packed))/float64(n), "B/entry")
		})
	}
}
