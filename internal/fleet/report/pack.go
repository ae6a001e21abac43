package report

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// maxUnpackedBytes is more than the largest report that a gateway can write.
const maxUnpackedBytes = 16 << 20

// These are pooled, because a gzip.Writer takes most of a megabyte, and a Reader ten times as much as
// a usual report.
var (
	compressors   = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	decompressors = sync.Pool{New: func() any { return &gzip.Reader{} }}
)

func pack(statuses []*linkv1.ObjectStatus, withFigures bool) ([]byte, error) {
	if len(statuses) == 0 {
		return nil, nil
	}
	byKind := map[string][]*linkv1.PackedObjectStatus{}
	for _, status := range statuses {
		entry := &linkv1.PackedObjectStatus{Id: uint64(wire.KeyOf(status.GetKey()).ID()), Hash: status.GetHash(), State: status.GetState()}
		if withFigures {
			entry.Nodes, entry.Replicas, entry.Savings = status.GetNodes(), status.GetReplicas(), status.GetSavings()
			entry.ProgressingNodes = status.GetProgressingNodes()
		}
		byKind[status.GetKey().GetKind()] = append(byKind[status.GetKey().GetKind()], entry)
	}
	// Entries of one kind are alike, so next to each other they compress better, and can share their
	// node counts.
	packed := &linkv1.PackedReport{}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		slices.SortFunc(byKind[kind], func(a, b *linkv1.PackedObjectStatus) int { return cmp.Compare(a.GetId(), b.GetId()) })
		packed.Objects = append(packed.Objects, byKind[kind]...)
	}
	return compress(packed)
}

func compress(message proto.Message) ([]byte, error) {
	data, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}

	var out bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&out)
	_, err = compressor.Write(data)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func unpack(data []byte) ([]*linkv1.PackedObjectStatus, error) {
	packed := &linkv1.PackedReport{}
	if err := decompress(data, packed); err != nil {
		return nil, err
	}
	shareNodes(packed.GetObjects())
	return packed.GetObjects(), nil
}

func decompress(data []byte, into proto.Message) error {
	if len(data) == 0 {
		return nil
	}
	reader := decompressors.Get().(*gzip.Reader)
	defer decompressors.Put(reader)
	err := reader.Reset(bytes.NewReader(data))
	if err != nil {
		return err
	}
	if data, err = io.ReadAll(io.LimitReader(reader, maxUnpackedBytes)); err != nil {
		return err
	}
	return proto.Unmarshal(data, into)
}

// shareNodes lets neighbours with equal counts have one copy. Most of a cluster's
// objects are ready on all of its nodes, and the leader keeps every report.
func shareNodes(statuses []*linkv1.PackedObjectStatus) {
	same := func(a, b *linkv1.NodeCount) bool { return proto.Equal(a, b) }
	for i := 1; i < len(statuses); i++ {
		if previous := statuses[i-1].GetNodes(); slices.EqualFunc(previous, statuses[i].GetNodes(), same) {
			statuses[i].Nodes = previous
		}
	}
}
