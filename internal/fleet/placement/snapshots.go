package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/renewal"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// A snapshot is an immutable Secret in the hub's namespace that holds one Attachment, as
// protobuf. These are a stored format.
const (
	// SnapshotLabelValue is its hubv1.ShareLabel, so that one watch serves both.
	SnapshotLabelValue = "snapshot"

	snapshotType = "hubward.dev/snapshot"
	snapshotItem = "content"
)

func (c *Catalog) setSnapshot(id string, secret *corev1.Secret, deleted bool) {
	content := &linkv1.Attachment{}
	c.setShared(render.SnapshotKey(id), content, deleted || proto.Unmarshal(secret.Data[snapshotItem], content) != nil)
}

// SnapshotsInUse returns the names of the Secrets that any stored revision has as a snapshot.
func (c *Catalog) SnapshotsInUse() sets.Set[string] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	used := sets.New[string]()
	for _, revisions := range c.revisions {
		for _, stored := range revisions {
			for _, id := range stored.Snapshots {
				used.Insert(names.SnapshotPrefix + id)
			}
		}
	}
	return used
}

// storedHead returns the latest revision that has the spec's content. If Secrets are not
// staged, such revisions are all alike, and the stable one needs no rollout.
func (p *Policy) storedHead() string {
	head, number, stable := p.Spec, int64(0), revision.HistoryOf(p.Revisions).Stable()
	for _, stored := range p.Revisions {
		switch {
		case stored.Spec != p.Spec:
		case stored.Name == stable && !rollout.StagesSecrets(p.Object):
			return stable
		case stored.Number > number:
			head, number = stored.Name, stored.Number
		}
	}
	return head
}

// Snapshot returns the policy with the snapshots that its revisions should have, and the
// Secrets that the leader must create for them first. New content of a Secret or ConfigMap
// gives the policy a new head, but a renewed certificate goes into every revision.
func (c *Catalog) Snapshot(policy *Policy, refs References) (_ *Policy, missing []*corev1.Secret) {
	if policy.Plan == nil || !rollout.StagesSecrets(policy.Object) {
		return policy, nil
	}
	s := &snapshotter{shared: c.shared, namespace: c.sharedNamespace(policy), created: map[string]*linkv1.Attachment{}}
	head, stable := policy.Plan.Head, policy.Plan.History.Stable()
	needed, wanted := refs.head, map[string]render.Snapshots{}
	for _, stored := range policy.Revisions {
		wanted[stored.Name] = s.renewed(stored.Snapshots)
	}
	wanted[head] = s.completed(wanted[head], needed)
	if stable != "" && stable != head {
		wanted[stable] = s.completed(wanted[stable], refs.stable)
	}
	// A revision from before the policy staged its Secrets has had the stable one's content.
	for _, stored := range policy.Revisions {
		if len(wanted[stored.Name]) == 0 && stored.Name != head {
			wanted[stored.Name] = wanted[stable]
		}
	}
	if !s.isCurrent(wanted[head], needed) {
		head = s.headFor(policy, wanted, needed)
		wanted[head] = s.completed(wanted[head], needed)
	}

	maps.DeleteFunc(wanted, func(_ string, snapshots render.Snapshots) bool { return len(snapshots) == 0 })
	for id, content := range s.created {
		missing = append(missing, c.snapshotSecret(id, content))
	}
	if head == policy.Plan.Head && maps.EqualFunc(wanted, policy.Snapshots, maps.Equal) {
		return policy, missing
	}
	next := *policy
	next.Snapshots = wanted
	return c.withHead(&next, head, policy.Head().Content(), policy.Head().Pins(), policy), missing
}

// References are the Secrets and ConfigMaps that a policy's head and its stable revision have for any target.
type References struct{ head, stable sets.Set[render.SharedKey] }

// References returns none unless the policy stages its Secrets.
func (p *Policy) References(targets []Target) (refs References) {
	if p.Plan == nil || !rollout.StagesSecrets(p.Object) {
		return refs
	}
	refs.head = p.references(p.Plan.Head, targets)
	if stable := p.Plan.History.Stable(); stable != "" && stable != p.Plan.Head {
		refs.stable = p.references(stable, targets)
	}
	return refs
}

// references returns the Secrets and ConfigMaps that a revision has for any target.
func (p *Policy) references(revision string, targets []Target) sets.Set[render.SharedKey] {
	keys := sets.New[render.SharedKey]()
	for _, target := range targets {
		if target.Fault == nil {
			keys.Insert(p.renderers[revision].Check(target.Spoke).References...)
		}
	}
	return keys
}

func (c *Catalog) snapshotSecret(id string, content *linkv1.Attachment) *corev1.Secret {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(content) // The API server has checked its strings.
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: names.SnapshotPrefix + id, Labels: map[string]string{hubv1.ShareLabel: SnapshotLabelValue}},
		Type:       snapshotType, Immutable: new(true), Data: map[string][]byte{snapshotItem: data},
	}
}

// snapshotter holds the state of one call of Snapshot.
type snapshotter struct {
	shared    *render.Shared
	namespace string

	// created has the content of the snapshots that are not stored yet, by ID.
	created map[string]*linkv1.Attachment
}

// take returns the ID of a snapshot of content.
func (s *snapshotter) take(key render.SharedKey, content *linkv1.Attachment) string {
	id := s.shared.SnapshotID(key, content)
	if s.shared.Snapshot(key, id) == nil {
		s.created[id] = content
	}
	return id
}

// content returns nil if the snapshot is lost.
func (s *snapshotter) content(key render.SharedKey, id string) *linkv1.Attachment {
	return cmp.Or(s.created[id], s.shared.Snapshot(key, id))
}

// renewed returns snapshots that have the live certificates. It also takes a lost snapshot
// again, if its source has not changed.
func (s *snapshotter) renewed(snapshots render.Snapshots) render.Snapshots {
	next := maps.Clone(snapshots)
	for ref, id := range snapshots {
		key := render.KeyOfRef(ref, s.namespace)
		switch live, held := s.shared.Get(key), s.content(key, id); {
		case live == nil, proto.Equal(held, live):
		case held != nil:
			if renewed := renewal.Renewed(held, live); renewed != held {
				next[ref] = s.take(key, renewed)
			}
		case s.shared.SnapshotID(key, live) == id:
			s.take(key, live)
		}
	}
	return next
}

// completed returns snapshots that also have the live content of each key which they lacked.
// Content that is too large to be sent fails the revision anyway.
func (s *snapshotter) completed(snapshots render.Snapshots, keys sets.Set[render.SharedKey]) render.Snapshots {
	next := render.Snapshots{}
	maps.Copy(next, snapshots)
	for key := range keys {
		if live := s.shared.Get(key); live != nil && next[key.Ref()] == "" && proto.Size(live) <= wire.MaxApplyBytes {
			next[key.Ref()] = s.take(key, live)
		}
	}
	return next
}

// isCurrent reports whether none of the keys has changed since its snapshot.
func (s *snapshotter) isCurrent(snapshots render.Snapshots, keys sets.Set[render.SharedKey]) bool {
	for key := range keys {
		if live, id := s.shared.Get(key), snapshots[key.Ref()]; live != nil && id != "" && !proto.Equal(s.content(key, id), live) {
			return false
		}
	}
	return true
}

// headFor returns the revision that has the spec and the live content: an earlier one if
// the change is a revert, and otherwise a new name.
func (s *snapshotter) headFor(policy *Policy, wanted map[string]render.Snapshots, keys sets.Set[render.SharedKey]) string {
	for _, r := range slices.Backward(policy.Plan.History) {
		i := slices.IndexFunc(policy.Revisions, func(stored revision.Stored) bool { return stored.Name == r.Name })
		lacksOne := slices.ContainsFunc(keys.UnsortedList(), func(key render.SharedKey) bool { return wanted[r.Name][key.Ref()] == "" })
		if policy.Revisions[i].Spec == policy.Spec && !lacksOne && s.isCurrent(wanted[r.Name], keys) {
			return r.Name
		}
	}
	return names.DigestOf(fmt.Sprint(policy.Spec, policy.Plan.History.Latest().ID(), s.completed(nil, keys))).Short()
}
