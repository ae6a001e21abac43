package gateway

import (
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hubward/hubward/hub/limit"
)

// maxFields bounds the fields of one message, at every depth. The fullest Report
// has under 40,000.
const maxFields = 65_536

// gRPC's own pool gives a message of over 32 KiB a buffer of 1 MiB, and one policy can put such a
// message on every stream at once. This pool has each power of two from 1 KiB to 1 MiB.
func init() {
	pool, _ := mem.NewBinaryTieredBufferPool(10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20) // The sizes are valid.
	experimental.SetDefaultBufferPool(pool)
}

// codec counts a message's fields before it decodes them. An empty item takes
// two bytes on the wire and a hundred in memory, so size alone bounds too little.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	message, ok := into.(proto.Message)
	if ok && data.Len() > 2*maxFields && countFields(data.Materialize(), message.ProtoReflect().Descriptor()) > maxFields {
		return limit.MessageSize.Refuse("a message may have at most %d fields", maxFields)
	}
	return c.CodecV2.Unmarshal(data, into)
}

// countFields stops at what is malformed, as decoding will. No message of the
// protocol contains itself, which bounds the depth.
func countFields(data []byte, message protoreflect.MessageDescriptor) (count int) {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		count++
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(data)
			nested, _ := protowire.ConsumeBytes(data[tagSize:])
			count += countFields(nested, field.Message())
		}
		data = data[size:]
	}
	return count
}
