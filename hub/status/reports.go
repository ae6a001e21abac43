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
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
)

// reports holds every SpokeReport in unpacked form.
type reports struct {
	mu      sync.RWMutex
	bySpoke map[string]unpacked
}

type unpacked struct {
	entries map[names.Digest]report.Entry

	// closedAt is zero unless the stream is known to have ended.
	closedAt time.Time

	heardAfter time.Time
}

func (u unpacked) full() bool { return len(u.entries) >= wire.MaxObjects }

// set stores a report. It returns the IDs of the entries that changed, and whether
// the cluster has just become full or given word after a soak.
func (r *reports) set(obj *hubv1.SpokeReport, deleted bool) (changed sets.Set[names.Digest], filled, heard bool) {
	after := unpacked{closedAt: ptr.Deref(obj.Stream.ClosedAt, metav1.Time{}).Time, heardAfter: ptr.Deref(obj.Stream.HeardAfter, metav1.MicroTime{}).Time}
	if !deleted {
		var err error
		if after.entries, err = report.Entries(obj); err != nil {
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

	changed = sets.New[names.Digest]()
	for id, is := range after.entries {
		if was, ok := before.entries[id]; !ok || !proto.Equal(was.PackedObjectStatus, is.PackedObjectStatus) || !slices.Equal(was.Causes, is.Causes) {
			changed.Insert(id)
		}
	}
	for id := range before.entries {
		if _, stays := after.entries[id]; !stays {
			changed.Insert(id)
		}
	}
	return changed, after.full() && !before.full(), after.heardAfter.After(before.heardAfter)
}

func (r *reports) of(spoke string) (_ unpacked, reported bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	report, reported := r.bySpoke[spoke]
	return report, reported
}

// observed returns what a cluster last reported of an object.
func (r *reports) observed(cluster string, key kinds.Key) rollout.Observed {
	report, _ := r.of(cluster)
	entry := report.entries[key.ID()]
	return rollout.Observed{Exists: entry.PackedObjectStatus != nil, Hash: entry.GetHash()}
}

// join adds to each of a policy's targets what it last reported.
func (r *reports) join(policy *placement.Policy, targets []placement.Target) []health.Cluster {
	clusters, own := make([]health.Cluster, len(targets)), policy.Key.ID()
	for i, target := range targets {
		id := own
		if target.Key != policy.Key {
			id = target.Key.ID()
		}
		report, reported := r.of(target.Cluster)
		clusters[i] = health.Cluster{Target: target, Entry: report.entries[id], ClosedAt: report.closedAt, HeardAfter: report.heardAfter, Full: report.full(), Unreported: !reported}
	}
	return clusters
}
