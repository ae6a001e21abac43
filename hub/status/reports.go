package status

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/report"
	"github.com/hubward/hubward/internal/digest"
)

// reports holds every SpokeReport unpacked.
type reports struct {
	mu      sync.RWMutex
	bySpoke map[string]map[digest.Digest]report.Entry
}

// set stores a report, and returns the IDs of the entries that changed.
func (r *reports) set(obj *hubv1.SpokeReport, deleted bool) sets.Set[digest.Digest] {
	var after map[digest.Digest]report.Entry
	if !deleted {
		var err error
		if after, err = report.Entries(obj); err != nil {
			log.Log.Error(err, "Treating a SpokeReport as empty")
		}
	}

	r.mu.Lock()
	before := r.bySpoke[obj.Name]
	if deleted {
		delete(r.bySpoke, obj.Name)
	} else {
		r.bySpoke[obj.Name] = after
	}
	r.mu.Unlock()

	changed := sets.KeySet(before).Union(sets.KeySet(after))
	for id, was := range before {
		if is, ok := after[id]; ok && proto.Equal(was.PackedHolding, is.PackedHolding) && slices.Equal(was.Causes, is.Causes) {
			changed.Delete(id)
		}
	}
	return changed
}

// entry returns the zero Entry if the spoke has reported none.
func (r *reports) entry(spoke string, id digest.Digest) report.Entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.bySpoke[spoke][id]
}
