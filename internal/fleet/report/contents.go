package report

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// maxContentsBytes bounds what the lists of bundles' objects add to every write of a report.
const maxContentsBytes = 48_000

// packContents returns the lists of as many bundles' objects as fit in room, as JSON. Bundles
// that are not ready come first.
func packContents(statuses []*linkv1.ObjectStatus, room int) ([]byte, error) {
	isReady := func(s *linkv1.ObjectStatus) int {
		if s.GetState() == linkv1.State_STATE_READY {
			return 1
		}
		return 0
	}
	bundles := slices.DeleteFunc(slices.Clone(statuses), func(s *linkv1.ObjectStatus) bool { return s.GetContents() == nil })
	slices.SortFunc(bundles, func(a, b *linkv1.ObjectStatus) int {
		return cmp.Or(cmp.Compare(isReady(a), isReady(b)), wire.KeyOf(a.GetKey()).Compare(wire.KeyOf(b.GetKey())))
	})
	for i, s := range bundles {
		bundles[i] = &linkv1.ObjectStatus{Key: s.GetKey(), Contents: s.GetContents()}
	}
	for ; len(bundles) > 0; bundles = bundles[:len(bundles)/2] {
		packed, err := compress(&linkv1.PackedContents{Bundles: bundles})
		if err != nil || base64.StdEncoding.EncodedLen(len(packed)) <= min(room, maxContentsBytes) {
			return packed, err
		}
	}
	return nil, nil
}

// Contents returns the objects of each of a cluster's bundles that the report lists.
func Contents(report *hubv1.SpokeReport) (map[kinds.Key]*linkv1.Contents, error) {
	packed := &linkv1.PackedContents{}
	if err := decompress(report.PackedContents, packed); err != nil {
		return nil, fmt.Errorf("unpacking the SpokeReport %s: %w", report.Name, err)
	}
	contents := map[kinds.Key]*linkv1.Contents{}
	for _, bundle := range packed.GetBundles() {
		contents[wire.KeyOf(bundle.GetKey())] = bundle.GetContents()
	}
	return contents, nil
}
