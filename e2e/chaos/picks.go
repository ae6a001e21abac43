package chaos

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/etcd"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
)

// pickCount leaves no copy to spare, so each one that goes too early breaks a rule.
const pickCount = 1

// failoverAfter is short enough for an ordinary fault to outlast it.
func (r role) failoverAfter() time.Duration {
	if r.steady {
		return 0
	}
	return 2 * time.Second
}

func (r role) pick() *hubv1.Pick {
	pick := &hubv1.Pick{Count: pickCount}
	if after := r.failoverAfter(); after > 0 {
		pick.FailoverAfter = &metav1.Duration{Duration: after}
	}
	return pick
}

// decide notes a status's picks. Its serial is zero if the status is about an earlier spec.
func (s *subject) decide(d history.Decision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	picks := s.history.Picks
	if n := len(picks.Decisions); n > 0 && picks.Decisions[n-1].UID == d.UID {
		last := picks.Decisions[n-1]
		if d.Serial == 0 {
			d.Serial = last.Serial
		}
		if d.Serial == last.Serial && slices.Equal(d.Clusters, last.Clusters) {
			return
		}
	}
	picks.Decisions = append(picks.Decisions, d)
}

// outages are the times for which the hub had a cluster down as offline, in its Spoke or in its report.
type outages struct {
	mu  sync.Mutex
	all []history.Outage

	// signs has since when each of those objects has said so, by its key.
	signs map[string]time.Time
}

// changed notes what a write on the hub says of a cluster's connection.
func (o *outages) changed(change etcd.Change) error {
	var since time.Time
	switch {
	case strings.Contains(change.Key, "/spokes/"):
		var spoke hubv1.Spoke
		if err := decode(change.Value, &spoke); err != nil {
			return err
		}
		if connected := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition); connected == nil {
			since = spoke.CreationTimestamp.Time
		} else if connected.Status != metav1.ConditionTrue {
			since = connected.LastTransitionTime.Time
		}
	case strings.Contains(change.Key, "/spokereports/"):
		var report hubv1.SpokeReport
		if err := decode(change.Value, &report); err != nil {
			return err
		}
		if closed := report.Stream.ClosedAt; closed != nil {
			since = closed.Time
		}
	default:
		return nil
	}
	o.note(change.Key, since)
	return nil
}

// note takes the zero time for an object that says that its cluster is connected.
func (o *outages) note(key string, since time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.signs == nil {
		o.signs = map[string]time.Time{}
	}
	o.signs[key] = since
	cluster, offline := path.Base(key), false
	for key, since := range o.signs {
		offline = offline || (path.Base(key) == cluster && !since.IsZero())
	}
	switch open := slices.IndexFunc(o.all, func(outage history.Outage) bool { return outage.Cluster == cluster && outage.Until.IsZero() }); {
	case open < 0 && offline:
		o.all = append(o.all, history.Outage{Cluster: cluster, From: since})
	case open >= 0 && !offline:
		o.all[open].Until = time.Now()
	}
}

func (o *outages) list() []history.Outage {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.all)
}

// pickMismatches lists what is wrong with the picks of a fleet that is at rest.
func pickMismatches(policy string, last history.Version, picked []string) []string {
	if len(picked) == pickCount && !slices.ContainsFunc(picked, func(cluster string) bool { return !last.Selects(cluster) }) {
		return nil
	}
	return []string{fmt.Sprintf("%s: has picked %v, and should have %d of %v", policy, picked, pickCount, last.Clusters)}
}

// dropExtraCopies does what the status asks for if a restored hub has found a move half done.
func (r *run) dropExtraCopies(ctx context.Context, s *subject, picks hubv1.Picks) error {
	if s.steady || picks.Pick == nil || picks.Pick.Extra == 0 || len(s.last().Clusters) == pickCount {
		return nil
	}
	return r.edit(ctx, s, func(history.Version) history.Version {
		return history.Version{Serial: s.nextSerial(), Clusters: picks.Picked[:pickCount]}
	})
}
