package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/etcd"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
	"github.com/hubward/hubward/e2e/lab"
)

// nodePeriod is how often the nodes' files are read.
const nodePeriod = 50 * time.Millisecond

// observe records, from now on, all that the checks need.
func (r *run) observe(ctx context.Context) error {
	for _, s := range r.spokes {
		if err := r.watch(ctx, s.Cluster, "/registry/spoke.hubward.dev/", func(c etcd.Change) error { return r.spokeChanged(s, c) }, nil); err != nil {
			return err
		}
		if err := r.watch(ctx, s.Cluster, namespaceKeys, r.market.namespaceChanged, nil); err != nil {
			return err
		}
		if err := r.watch(ctx, s.Cluster, "/registry/secrets/"+lab.SpokeNamespace+"/hubward-identity", func(etcd.Change) error {
			r.certificates.Add(1)
			return nil
		}, nil); err != nil {
			return err
		}
	}
	go func() {
		for ; ctx.Err() == nil; sleep(ctx, nodePeriod) {
			for _, s := range r.subjects {
				for _, seen := range r.readNodes(s) {
					s.see(seen.Place, seen.Serial)
				}
			}
		}
	}()
	return r.watchHub(ctx, r.hub.Load())
}

func (r *run) watchHub(ctx context.Context, h *hub) error {
	return r.watch(ctx, h.Cluster, "/registry/hub.hubward.dev/", func(c etcd.Change) error { return r.hubChanged(h, c) }, func() bool { return r.hub.Load() != h })
}

// watch ends the run if it goes blind, unless its cluster was destroyed.
func (r *run) watch(ctx context.Context, cluster *lab.Cluster, prefix string, changed func(etcd.Change) error, destroyed func() bool) error {
	w, err := etcd.StartWatch(ctx, cluster.EtcdURL, prefix)
	if err != nil {
		return err
	}
	go func() {
		var err error
		for err == nil {
			var changes []etcd.Change
			for changes, err = w.Next(); err == nil && len(changes) > 0; changes = changes[1:] {
				err = changed(changes[0])
			}
		}
		if destroyed == nil || !destroyed() {
			r.abort(fmt.Errorf("observing %s: %w", cluster.Name, err))
		}
	}()
	return nil
}

func (r *run) readNodes(s *subject) []history.Sighting {
	var seen []history.Sighting
	for _, spoke := range r.spokes {
		for _, node := range nodeNames {
			seen = append(seen, s.onNode(spoke.Cluster, node))
		}
	}
	return seen
}

// subjectAt returns the subject whose policy or object has a key, or nil.
func (r *run) subjectAt(key string, resources ...string) *subject {
	i := slices.IndexFunc(r.subjects, func(s *subject) bool { return s.name == path.Base(key) })
	if i < 0 || !slices.Contains(resources, path.Base(path.Dir(key))) {
		return nil
	}
	return r.subjects[i]
}

// stored is a policy or a delivered object, of any kind.
type stored struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec   json.RawMessage `json:"spec"`
	Status json.RawMessage `json:"status"`
}

func (r *run) spokeChanged(cluster *spoke, change etcd.Change) error {
	if s := r.subjectAt(change.Key, deliveredResources...); s != nil {
		var obj stored
		if err := decode(change.Value, &obj); err != nil {
			return err
		}
		s.see(history.Place{Cluster: cluster.Name, Name: objectPlace}, serialIn(obj.Spec))
	}
	if !strings.Contains(change.Key, "/nodestates/") {
		return r.market.changed(cluster.Name, change)
	}
	var state spokev1.NodeState
	if err := decode(change.Value, &state); err != nil {
		return err
	}
	for _, s := range r.subjects {
		var asked []byte
		if i := slices.IndexFunc(state.Spec.Entries, func(e spokev1.NodeEntry) bool { return e.Name == s.name }); i >= 0 {
			asked = fmt.Append(nil, state.Spec.Entries[i].Sysctls[s.sysctl])
			for _, registry := range state.Spec.Entries[i].Registries {
				asked = append(asked, registry.Mirrors[0].URL...)
			}
		}
		s.see(history.Place{Cluster: cluster.Name, Name: "nodestate/" + path.Base(change.Key)}, serialIn(asked))
	}
	return nil
}

func (r *run) hubChanged(h *hub, change etcd.Change) error {
	s := r.subjectAt(change.Key, "tuningpolicies", "registrypolicies")
	if s == nil {
		return nil
	}
	var (
		policy stored
		status hubv1.PolicyStatus
	)
	if err := decode(change.Value, &policy); err != nil {
		return err
	}
	if err := decode(policy.Status, &status); err != nil || status.Rollout == nil || status.ObservedGeneration != policy.Generation {
		return err
	}
	claim := history.Claim{Hub: h.number, Serial: serialIn(policy.Spec)}
	if meta.IsStatusConditionTrue(status.Conditions, "Ready") {
		claim.Nodes = r.readNodes(s)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if claim.Nodes != nil {
		s.history.Claims = append(s.history.Claims, claim)
	}
	s.serials[status.Revision] = claim.Serial
	cursor := history.Cursor{Head: claim.Serial, Stable: s.serials[status.Rollout.StableRevision], RolledBack: status.Rollout.Phase.RollsBack()}
	if !slices.Contains(s.history.Cursors, cursor) {
		s.history.Cursors = append(s.history.Cursors, cursor)
	}
	return nil
}

// decode leaves into empty for what was deleted.
func decode[T any](data []byte, into *T) error {
	if data == nil {
		return nil
	}
	return json.Unmarshal(data, into)
}
