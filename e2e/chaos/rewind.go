package chaos

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/deals"
	"github.com/hubward/hubward/e2e/chaos/internal/etcd"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
)

// noticeWithin is how soon the manual says that a spoke notices a restore of its etcd.
const noticeWithin = time.Minute

// rewind copies a spoke's etcd, lets the edits go on, and restores the copy under the running spoke and agents.
// The cluster's own traders wait meanwhile, since nothing could bring back their edits.
func (r *run) rewind(ctx context.Context, f fault, s *spoke) error {
	s.restoring.Lock()
	defer s.restoring.Unlock()
	copied := time.Now()
	if err := s.CopyEtcd(); err != nil {
		return err
	}
	sleep(ctx, f.lasts)

	r.count(f)
	s.StopAPIServer()
	if err := s.stopWatching(ctx); err != nil {
		return err
	}
	lost, err := etcd.Keys(ctx, s.EtcdURL, allKeys)
	if err := errors.Join(err, s.ReplaceEtcd(ctx)); err != nil {
		return err
	}
	restored, err := etcd.List(ctx, s.EtcdURL, allKeys)
	if err != nil {
		return err
	}
	for _, key := range lost {
		if _, kept := restored[key]; !kept {
			restored[key] = nil
		}
	}
	if err := errors.Join(r.seeRestored(s, copied, restored), r.watchSpoke(ctx, s)); err != nil {
		return err
	}
	defer r.allow(noticeWithin)
	return s.StartAPIServer(ctx)
}

// seeRestored tells the checks what a cluster has after a restore. A key that it has lost has no value.
func (r *run) seeRestored(s *spoke, copied time.Time, values map[string][]byte) error {
	rewind := history.Rewind{Cluster: s.Name, Copied: copied, At: time.Now()}
	for _, subject := range r.subjects {
		subject.mu.Lock()
		subject.history.Rewinds = append(subject.history.Rewinds, rewind)
		subject.mu.Unlock()
	}
	errs := []error{r.market.rewound(s.Name, values)}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		errs = append(errs, r.objectChanged(s, etcd.Change{Key: key, Value: values[key]}))
	}
	return errors.Join(errs...)
}

// rewound takes back what a provider has granted since the copy of its etcd, which it cannot know.
func (m *market) rewound(provider string, values map[string][]byte) error {
	for key, value := range values {
		if !strings.Contains(key, "/allocations/") {
			continue
		}
		var a spokev1.Allocation
		if err := decode(value, &a); err != nil {
			return err
		}
		var expiry time.Time
		if a.Status.Phase == spokev1.ContractActive && a.Status.ExpiresAt != nil {
			expiry = a.Status.ExpiresAt.Time
		}
		m.note(func(l *deals.Log) { l.Rewind(provider, path.Base(key), expiry, time.Now()) })
	}
	return nil
}
