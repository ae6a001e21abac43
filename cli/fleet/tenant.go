package fleet

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/view"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/tombstone"
)

// A view follows the hub after a moment. A command that needs the newest looks again so often.
const (
	viewPoll    = 100 * time.Millisecond
	viewTimeout = 5 * time.Second
)

// IsTenant reports whether the user may read the view of their own namespace, and not the Spokes.
func (hub Hub) IsTenant(ctx context.Context) bool {
	return apierrors.IsForbidden(hub.List(ctx, &hubv1.SpokeList{}, client.Limit(1))) &&
		hub.List(ctx, &hubv1.FleetViewList{}, client.InNamespace(hub.Own), client.Limit(1)) == nil
}

// TenantKinds returns the hub's kinds that Read lists for a tenant.
func TenantKinds() []string {
	all := []string{ViewKind}
	for _, kind := range kinds.All {
		if kind.Namespaced {
			all = append(all, kind.PolicyName)
		}
	}
	return all
}

// readAsTenant is Read for a user whose list of the Spokes was refused.
func readAsTenant(ctx context.Context, hub Hub, refusal error) (*Model, error) {
	var views hubv1.FleetViewList
	if err := hub.List(ctx, &views, client.InNamespace(hub.Own)); IsUnavailable(err) {
		return nil, fmt.Errorf("listing the Spokes: %w; nor may you list the FleetViews in the namespace %s, so if you are a tenant, name yours with -n", refusal, hub.Own)
	} else if err != nil {
		return nil, fmt.Errorf("listing the FleetViews: %w", err)
	}
	policies, err := listPolicies(ctx, hub, client.InNamespace(hub.Own))
	if err != nil {
		return nil, err
	}
	m, err := OfTenant(hub, append(items(&views), policies.objects...))
	if err != nil {
		return nil, err
	}
	m.unlisted, m.Warnings = policies.unlisted, policies.warnings
	if len(m.Catalog.GrantsOf(hub.Own).IDs) == 0 {
		m.Warnings = append(m.Warnings, fmt.Sprintf("No ClusterGrant gives the namespace %s any cluster; ask the hub's administrator for one", hub.Own))
	}
	checker := *hub.Liveness
	checker.Own = hub.Own
	m.Hub, err = checker.Check(ctx)
	return m, err
}

// OfTenant returns the model that the FleetViews and the policies of the user's namespace give.
func OfTenant(hub Hub, objects []client.Object) (*Model, error) {
	var (
		inputs []client.Object
		all    []view.Item
	)
	for _, obj := range objects {
		part, isView := obj.(*hubv1.FleetView)
		if !isView {
			inputs = append(inputs, obj)
			continue
		}
		unpacked, err := view.Unpack(*part)
		if err != nil {
			return nil, err
		}
		all = append(all, unpacked...)
	}
	for _, item := range all {
		inputs = append(inputs, objectsOf(item, hub.Namespace)...)
	}
	m := New(hub.Namespace, inputs...)
	m.Tenant = hub.Own
	m.addSnapshots()
	for _, item := range all {
		switch {
		case item.Brake != nil:
			m.Brake = item.Brake
		case item.Tombstone != nil && tombstone.IsHeld(item.Tombstone):
			m.Held = append(m.Held, *item.Tombstone)
		case item.Cluster != nil:
			m.rehash(item.Cluster)
		}
	}
	return m, nil
}

func objectsOf(item view.Item, hubNamespace string) []client.Object {
	switch {
	case item.Grant != nil:
		return []client.Object{item.Grant}
	case item.Window != nil:
		return []client.Object{item.Window}
	case item.Contract != nil:
		return []client.Object{item.Contract}
	case item.Tombstone != nil:
		return []client.Object{item.Tombstone}
	case item.Revision != nil:
		item.Revision.Namespace = hubNamespace
		return []client.Object{item.Revision}
	case item.Shared != nil:
		shared := &metav1.ObjectMeta{Namespace: item.Shared.Namespace, Name: item.Shared.Name, Labels: map[string]string{hubv1.ShareLabel: "true"}}
		return []client.Object{WithoutContent(string(item.Shared.Kind), shared)}
	case item.Cluster != nil && item.Cluster.Report != nil:
		return []client.Object{item.Cluster.Spoke, item.Cluster.Report}
	case item.Cluster != nil:
		return []client.Object{item.Cluster.Spoke}
	default:
		return nil
	}
}

// rehash gives each object that the hub has found current the hash that this model has for its
// revision. The real one covers the content of Secrets, which the model lacks.
func (m *Model) rehash(cluster *view.Cluster) {
	name, reported := cluster.Spoke.Name, m.Unpacked(cluster.Spoke.Name)
	for _, own := range m.Catalog.Keys() {
		for _, key := range m.Catalog.KeysOn(own, name) {
			id, policy := key.ID(), m.Catalog.Owner(key, name)
			if cluster.Current[id] == "" || policy == nil || policy.Plan == nil || !reported.Observed(id).Exists {
				continue
			}
			if hash, fault := policy.Check(cluster.Current[id], m.Catalog.ViewOf(policy, cluster.Spoke), reported.Observed(id)); fault == nil {
				reported.Entries.SetHash(id, hash)
			}
		}
	}
}

// Revisions returns a policy's revisions, from its namespace's view if the user may not list those
// in the hub's.
func Revisions(ctx context.Context, hub Hub, policy hubv1.Policy) ([]revision.Stored, error) {
	key := kinds.OfPolicy(policy).Key(policy)
	revisions, refusal := revision.List(ctx, hub, hub.Namespace, key)
	if !apierrors.IsForbidden(refusal) || key.Namespace == "" {
		return revisions, refusal
	}
	err := wait.PollUntilContextTimeout(ctx, viewPoll, viewTimeout, true, func(context.Context) (_ bool, err error) {
		revisions, err = viewedRevisions(ctx, hub, key)
		return hasCaughtUp(revisions, policy.GetPolicyStatus().Rollout), err
	})
	switch {
	case IsUnavailable(err):
		return nil, refusal
	case wait.Interrupted(err):
		return revisions, ctx.Err() // After the timeout, the view is used as it is.
	default:
		return revisions, err
	}
}

func viewedRevisions(ctx context.Context, hub Hub, key kinds.Key) (revisions []revision.Stored, _ error) {
	var views hubv1.FleetViewList
	if err := hub.List(ctx, &views, client.InNamespace(key.Namespace), client.MatchingLabels{view.SubjectLabel: key.ID().String()}); err != nil {
		return nil, fmt.Errorf("listing the FleetViews: %w", err)
	}
	unpacked, err := view.Unpack(views.Items...)
	for _, item := range unpacked {
		if item.Revision == nil {
			continue
		}
		if stored, ok := revision.Decode(item.Revision); ok {
			revisions = append(revisions, stored)
		}
	}
	return revisions, err
}

// hasCaughtUp reports whether a history has the rollout that a status shows, and its end.
func hasCaughtUp(revisions []revision.Stored, cursor *hubv1.RolloutStatus) bool {
	if cursor == nil {
		return true
	}
	history := revision.HistoryOf(revisions)
	hasEnded := cursor.Phase == hubv1.RolloutComplete || cursor.Phase.HasFailed()
	return history.Latest().ID() == cursor.ID && history.Stable() == cursor.StableRevision && (!hasEnded || history.Latest().Outcome != "")
}
