package chaos

import (
	"context"
	"encoding/json"
	"errors"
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

const (
	// nodePeriod is how often the nodes' files are read.
	nodePeriod = 50 * time.Millisecond

	allKeys, hubKeys, spokeKeys = "/registry/", "/registry/hub.hubward.dev/", "/registry/spoke.hubward.dev/"

	// endKey ends a watch, which has by then seen every earlier write.
	endKey = allKeys + "chaos-end"
)

// observe records, from now on, all that the checks need.
func (r *run) observe(ctx context.Context) error {
	for _, s := range r.spokes {
		if err := r.watchSpoke(ctx, s); err != nil {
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

// watchSpoke has one watch for all of a cluster, and so sees its writes in their order.
func (r *run) watchSpoke(ctx context.Context, s *spoke) (err error) {
	s.watched, err = r.watch(ctx, s.Cluster, allKeys, func(c etcd.Change) error {
		switch {
		case strings.HasPrefix(c.Key, namespaceKeys):
			return r.market.namespaceChanged(c)
		case c.Key == allKeys+"secrets/"+lab.SpokeNamespace+"/hubward-identity":
			r.certificates.Add(1)
		}
		return r.objectChanged(s, c)
	}, nil)
	return err
}

func (s *spoke) stopWatching(ctx context.Context) error {
	if err := etcd.Touch(ctx, s.EtcdURL, endKey); err != nil {
		return err
	}
	<-s.watched
	return nil
}

func (r *run) watchHub(ctx context.Context, h *hub) error {
	_, err := r.watch(ctx, h.Cluster, hubKeys, func(c etcd.Change) error { return r.hubChanged(ctx, h, c) }, func() bool { return r.hub.Load() != h })
	return err
}

// watch ends the run if it goes blind, unless its cluster was destroyed. Its channel is closed when it is over.
func (r *run) watch(ctx context.Context, cluster *lab.Cluster, prefix string, changed func(etcd.Change) error, destroyed func() bool) (<-chan struct{}, error) {
	w, err := etcd.StartWatch(ctx, cluster.EtcdURL, prefix)
	if err != nil {
		return nil, err
	}
	over := make(chan struct{})
	go func() {
		defer close(over)
		defer w.Close()
		var err error
		for err == nil {
			var changes []etcd.Change
			for changes, err = w.Next(); err == nil && len(changes) > 0; changes = changes[1:] {
				if changes[0].Key == endKey {
					return
				}
				err = changed(changes[0])
			}
		}
		if destroyed == nil || !destroyed() {
			r.abort(fmt.Errorf("observing %s: %w", cluster.Name, err))
		}
	}()
	return over, nil
}

// readNodes returns nothing for a policy that changes no node.
func (r *run) readNodes(s *subject) []history.Sighting {
	var seen []history.Sighting
	for _, spoke := range r.spokes {
		for _, node := range nodeNames {
			if s.form.changesNodes() {
				seen = append(seen, s.onNode(spoke.Cluster, node))
			}
		}
	}
	return seen
}

// readEffects returns what the nodes have of a policy, or else the workloads and their parts. It leaves
// out a cluster whose etcd does not answer.
func (r *run) readEffects(ctx context.Context, s *subject) (seen []history.Sighting, err error) {
	if s.form.changesNodes() {
		return r.readNodes(s), nil
	}
	for _, spoke := range r.spokes {
		values, failure := etcd.List(ctx, spoke.EtcdURL, s.keyOf(history.Workload))
		if err = errors.Join(err, failure); failure != nil {
			continue
		}
		for _, name := range s.effects() {
			seen = append(seen, history.Sighting{At: time.Now(), Place: history.Place{Cluster: spoke.Name, Name: name}, Serial: serialIn(values[s.keyOf(name)])})
		}
	}
	return seen, err
}

// effects names the objects that a bundle or a Function makes.
func (r role) effects() []string {
	if r.form.changesNodes() {
		return nil
	}
	return append([]string{history.Workload}, r.parts()...)
}

// keyOf returns where a cluster stores one of the policy's places. The workload's key begins those of the parts.
func (r role) keyOf(place string) string {
	switch {
	case place == history.Object:
		return path.Join(spokeKeys, r.form.objects, r.form.namespace, r.name)
	case r.form == function:
		return path.Join(allKeys, "statefulsets", r.form.namespace, r.name+"-function")
	case place == history.Workload:
		return path.Join(allKeys, "configmaps", metav1.NamespaceDefault, r.name)
	default:
		return r.keyOf(history.Workload) + "-" + place
	}
}

// stored is a policy or a delivered object, of any kind.
type stored struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec   json.RawMessage `json:"spec"`
	Status json.RawMessage `json:"status"`
}

func (r *run) objectChanged(cluster *spoke, change etcd.Change) error {
	for _, s := range r.subjects {
		if err := s.changed(cluster.Name, change); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(change.Key, spokeKeys+"nodestates/") {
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

// changed notes a write to the delivered object or to one of its effects. An object that waits for its finalizer counts as gone.
func (s *subject) changed(cluster string, change etcd.Change) error {
	for _, name := range s.effects() {
		if change.Key == s.keyOf(name) {
			s.see(history.Place{Cluster: cluster, Name: name}, serialIn(change.Value))
		}
	}
	if change.Key != s.keyOf(history.Object) {
		return nil
	}
	var obj stored
	if err := decode(change.Value, &obj); err != nil {
		return err
	}
	if obj.DeletionTimestamp != nil {
		obj.Spec = nil
	}
	s.see(history.Place{Cluster: cluster, Name: history.Object}, serialIn(obj.Spec))
	return nil
}

func (r *run) hubChanged(ctx context.Context, h *hub, change etcd.Change) error {
	i := slices.IndexFunc(r.subjects, func(s *subject) bool {
		return change.Key == path.Join(hubKeys, s.form.policies, s.form.namespace, s.name)
	})
	if i < 0 {
		return r.outages.changed(change)
	}
	var (
		s      = r.subjects[i]
		policy stored
		status hubv1.PolicyStatus
	)
	if err := errors.Join(decode(change.Value, &policy), decode(policy.Status, &status)); err != nil {
		return err
	}
	claim := history.Claim{Hub: h.number}
	if status.Rollout != nil && status.ObservedGeneration == policy.Generation {
		claim.Serial = serialIn(policy.Spec)
	}
	if s.picks && status.Pick != nil {
		s.decide(history.Decision{At: time.Now(), UID: string(policy.UID), Hub: h.number, Serial: claim.Serial, Clusters: status.Picked})
	}
	if claim.Serial == 0 {
		return nil
	}
	if meta.IsStatusConditionTrue(status.Conditions, "Ready") {
		effects, _ := r.readEffects(ctx, s) // An etcd is away only while it is restored.
		claim.Nodes = slices.DeleteFunc(effects, func(seen history.Sighting) bool {
			return slices.Contains(history.PartNames, seen.Place.Name) || (s.picks && !slices.Contains(status.Picked, seen.Place.Cluster))
		})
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
