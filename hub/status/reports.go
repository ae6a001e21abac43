package status

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/report"
	"github.com/hubward/hubward/internal/digest"
)

// reports holds every SpokeReport unpacked.
type reports struct {
	mu      sync.RWMutex
	bySpoke map[string]unpacked
}

type unpacked struct {
	entries map[digest.Digest]report.Entry

	// closedAt is zero unless the stream is known to have ended.
	closedAt time.Time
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
	before := r.bySpoke[obj.Name].entries
	if deleted {
		delete(r.bySpoke, obj.Name)
	} else {
		r.bySpoke[obj.Name] = unpacked{after, ptr.Deref(obj.Stream.ClosedAt, metav1.Time{}).Time}
	}
	r.mu.Unlock()

	changed := sets.New[digest.Digest]()
	for id, is := range after {
		if was, ok := before[id]; !ok || !proto.Equal(was.PackedHolding, is.PackedHolding) || !slices.Equal(was.Causes, is.Causes) {
			changed.Insert(id)
		}
	}
	for id := range before {
		if _, stays := after[id]; !stays {
			changed.Insert(id)
		}
	}
	return changed
}

func (r *reports) count() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.bySpoke)
}

func (r *reports) of(spoke string) (_ unpacked, reported bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	report, reported := r.bySpoke[spoke]
	return report, reported
}

// join adds to each of a policy's targets what it last reported.
func (r *reports) join(policy *placement.Policy, targets []placement.Target) []cluster {
	clusters, own := make([]cluster, len(targets)), policy.Key.ID()
	for i, target := range targets {
		id := own
		if target.Key != policy.Key {
			id = target.Key.ID()
		}
		report, _ := r.of(target.Cluster)
		clusters[i] = cluster{Target: target, entry: report.entries[id], closedAt: report.closedAt}
	}
	return clusters
}
