package report

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// maxContentsBytes bounds what the lists of bundles' objects add to every write of a report.
const maxContentsBytes = 48_000

// packContents returns the lists of as many bundles' objects as fit in room, as JSON. Bundles
// that are not ready come first.
func packContents(objects []Object, room int) ([]byte, error) {
	isReady := func(o Object) int {
		if o.Status.GetState() == linkv1.State_STATE_READY {
			return 1
		}
		return 0
	}
	var listed []Object
	for _, o := range objects {
		if o.Status.GetContents() != nil {
			listed = append(listed, o)
		}
	}
	slices.SortFunc(listed, func(a, b Object) int { return cmp.Or(cmp.Compare(isReady(a), isReady(b)), a.Key.Compare(b.Key)) })
	bundles := make([]*linkv1.ObjectStatus, len(listed))
	for i, o := range listed {
		bundles[i] = &linkv1.ObjectStatus{Key: wire.Key(o.Key), Contents: o.Status.GetContents()}
	}
	for ; len(bundles) > 0; bundles = bundles[:len(bundles)/2] {
		data, err := proto.Marshal(&linkv1.PackedContents{Bundles: bundles})
		if err != nil {
			return nil, err
		}
		packed, err := compress(data, textCompressors)
		if err != nil || base64.StdEncoding.EncodedLen(len(packed)) <= min(room, maxContentsBytes) {
			return packed, err
		}
	}
	return nil, nil
}

// Contents returns the objects of each of a cluster's bundles that the report lists.
func Contents(report *hubv1.SpokeReport) (map[kinds.Key]*linkv1.Contents, error) {
	packed := &linkv1.PackedContents{}
	data, err := decompress(report.PackedContents)
	if err == nil {
		err = proto.Unmarshal(data, packed)
	}
	if err != nil {
		return nil, fmt.Errorf("unpacking the SpokeReport %s: %w", report.Name, err)
	}
	contents := map[kinds.Key]*linkv1.Contents{}
	for _, bundle := range packed.GetBundles() {
		contents[wire.KeyOf(bundle.GetKey())] = bundle.GetContents()
	}
	return contents, nil
}
