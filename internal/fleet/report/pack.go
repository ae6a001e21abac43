package report

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// maxUnpackedBytes is more than the largest report that a gateway can write.
	maxUnpackedBytes = 16 << 20

	// usualEntryBytes is what an entry with one count of nodes takes before it is compressed.
	usualEntryBytes = 40
)

// The numbers of PackedReport.objects, and of PackedObjectStatus.id and hash.
const (
	objectsField protowire.Number = 1
	idField      protowire.Number = 1
	hashField    protowire.Number = 2
)

// These are pooled, because a gzip.Writer takes a megabyte, and a Reader ten times as much as
// a usual report.
var (
	// IDs and hashes are most of the entries, and no level compresses those.
	entryCompressors = compressorsOf(gzip.BestSpeed)
	textCompressors  = compressorsOf(gzip.DefaultCompression)

	decompressors = sync.Pool{New: func() any { return &gzip.Reader{} }}
)

func compressorsOf(level int) *sync.Pool {
	return &sync.Pool{New: func() any {
		compressor, _ := gzip.NewWriterLevel(nil, level) // The level is valid.
		return compressor
	}}
}

// pack returns a gzipped PackedReport. Unlike proto.Marshal, it encodes once what objects share,
// and needs no message for an entry.
func pack(objects []Object, withFigures bool) ([]byte, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	type identified struct {
		*Object
		id names.Digest
	}
	sorted := make([]identified, len(objects))
	for i := range objects {
		sorted[i] = identified{&objects[i], objects[i].Key.ID()}
	}
	// Entries of one kind are alike, so next to each other they compress better.
	slices.SortFunc(sorted, func(a, b identified) int {
		return cmp.Or(strings.Compare(a.Key.Kind, b.Key.Kind), cmp.Compare(a.id, b.id))
	})

	var entry []byte
	data, rests := make([]byte, 0, usualEntryBytes*len(objects)), map[*linkv1.ObjectStatus][]byte{}
	for _, o := range sorted {
		encoded, known := rests[o.Status]
		if !known {
			var err error
			if encoded, err = encodeRest(o.Status, withFigures); err != nil {
				return nil, err
			}
			rests[o.Status] = encoded
		}
		entry = append(appendFixed64(appendFixed64(entry[:0], idField, uint64(o.id)), hashField, o.Hash), encoded...)
		data = protowire.AppendBytes(protowire.AppendTag(data, objectsField, protowire.BytesType), entry)
	}
	return compress(data, entryCompressors)
}

func encodeRest(status *linkv1.ObjectStatus, withFigures bool) ([]byte, error) {
	entry := &linkv1.PackedObjectStatus{State: status.GetState()}
	if withFigures {
		entry.Nodes, entry.Replicas, entry.Savings = status.GetNodes(), status.GetReplicas(), status.GetSavings()
		entry.ProgressingNodes = status.GetProgressingNodes()
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(entry)
}

// appendFixed64 leaves a zero out, as protobuf does.
func appendFixed64(message []byte, field protowire.Number, value uint64) []byte {
	if value == 0 {
		return message
	}
	return protowire.AppendFixed64(protowire.AppendTag(message, field, protowire.Fixed64Type), value)
}

func compress(data []byte, compressors *sync.Pool) ([]byte, error) {
	var out bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&out)
	_, err := compressor.Write(data)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func decompress(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, nil
	}
	reader := decompressors.Get().(*gzip.Reader)
	defer decompressors.Put(reader)
	if err := reader.Reset(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	// A usual report is compressed to half of its size.
	out := bytes.NewBuffer(make([]byte, 0, 2*len(data)+bytes.MinRead))
	_, err := out.ReadFrom(io.LimitReader(reader, maxUnpackedBytes))
	return out.Bytes(), err
}
