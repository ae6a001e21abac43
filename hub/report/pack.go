package report

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// maxUnpackedBytes is more than the largest report that a gateway can write.
const maxUnpackedBytes = 8 << 20

// A gzip.Writer takes most of a megabyte, too much to make for each report.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func pack(holdings []*linkv1.Holding, withFigures bool) ([]byte, error) {
	if len(holdings) == 0 {
		return nil, nil
	}
	packed := &linkv1.PackedReport{}
	for _, h := range holdings {
		entry := &linkv1.PackedHolding{Id: uint64(wire.KeyOf(h.GetKey()).ID()), Hash: h.GetHash(), State: h.GetState()}
		if withFigures {
			entry.Nodes, entry.Replicas, entry.Savings = h.GetNodes(), h.GetReplicas(), h.GetSavings()
		}
		packed.Holdings = append(packed.Holdings, entry)
	}
	data, err := proto.Marshal(packed)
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

func unpack(data []byte) ([]*linkv1.PackedHolding, error) {
	if len(data) == 0 {
		return nil, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if data, err = io.ReadAll(io.LimitReader(reader, maxUnpackedBytes)); err != nil {
		return nil, err
	}
	packed := &linkv1.PackedReport{}
	if err := proto.Unmarshal(data, packed); err != nil {
		return nil, err
	}
	return packed.GetHoldings(), nil
}
