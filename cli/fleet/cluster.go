package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// Cluster is a Model of one Spoke. It reads the content of a Secret or ConfigMap only
// if that goes to this cluster.
type Cluster struct {
	*Model

	Spoke *hubv1.Spoke

	hub Hub

	// forbidden has the namespaces whose Secrets or ConfigMaps the user may not list.
	forbidden sets.Set[string]
}

// ReadCluster reads all that concerns one Spoke.
func ReadCluster(ctx context.Context, hub Hub, name string) (*Cluster, error) {
	m, err := Read(ctx, hub, client.MatchingFields{metav1.ObjectNameField: name})
	if err != nil {
		return nil, err
	}
	c := &Cluster{Model: m, Spoke: m.Catalog.Spoke(name), hub: hub}
	if c.Spoke == nil && m.Tenant != "" {
		return nil, fmt.Errorf("no cluster %q is granted to the namespace %s; hubward status lists those that are", name, m.Tenant)
	} else if c.Spoke == nil {
		return nil, fmt.Errorf("the hub has no Spoke %q; hubward status lists those that it has", name)
	}
	c.forbidden, err = m.ReadInputs(ctx, hub)
	return c, err
}

// SharedNamespace returns the namespace of a policy's Secrets and ConfigMaps.
func (c *Cluster) SharedNamespace(policy *placement.Policy) string {
	return cmp.Or(policy.Key.Namespace, c.hub.Namespace)
}

// ReadPlaces returns a policy's places on this cluster. One is Unknown if the user may
// not read the Secrets or ConfigMaps that its hash covers.
func (c *Cluster) ReadPlaces(ctx context.Context, policy *placement.Policy) ([]Place, error) {
	refused := sets.New[kinds.Key]()
	for _, target := range c.Catalog.Targets(policy) {
		if c.Tenant != "" || target.Cluster != c.Spoke.Name || policy.Plan == nil || target.Fault != nil {
			continue
		}
		if err := c.readShared(ctx, policy, target); apierrors.IsForbidden(err) {
			refused.Insert(target.Key)
		} else if err != nil {
			return nil, err
		}
	}

	namespace := c.SharedNamespace(policy)
	isNotShared := func(cause hubv1.Cause) bool { return cause.Reason == reasons.ReferenceNotShared }
	places := slices.DeleteFunc(c.Places(policy), func(p Place) bool { return p.Cluster != c.Spoke.Name })
	for i, p := range places {
		if refused.Has(p.Key) || (c.forbidden.Has(namespace) && slices.ContainsFunc(p.Causes, isNotShared)) {
			places[i].Evaluation = health.Evaluation{State: Unknown, Causes: append(slices.Clone(p.Entry.Causes), hubv1.Cause{
				Reason: reasons.Forbidden, Message: "you may not read the Secrets or ConfigMaps in " + namespace + " that the policy names, or the hub's Secret " + names.DigestKeySecret + ", so see the policy's status",
			})}
		} else if c.lacksRevisions && awaitsSource(p) {
			places[i].Evaluation = health.Evaluation{State: Unknown, Causes: append(slices.Clone(p.Entry.Causes), hubv1.Cause{
				Reason: reasons.Forbidden, Message: "you may not list the ControllerRevisions in " + c.hub.Namespace + ", which have the digest of the policy's source, so see the policy's status",
			})}
		}
	}
	return places, nil
}

// readShared adds to the Catalog the Secrets and ConfigMaps that go with one object, and
// the key with which the hub hashes them.
func (c *Cluster) readShared(ctx context.Context, policy *placement.Policy, target placement.Target) error {
	// A suspended policy sends nothing, but is still evaluated against its spec.
	head, _ := policy.Head().Render(target.Spoke)
	decision := c.Catalog.Explain(target.Key, c.Spoke, c.Observed(c.Spoke.Name, target.Key))
	var needed []client.Object
	for _, attachment := range slices.Concat(head.GetAttachments(), decision.Apply.GetAttachments(), decision.Renew.GetApply().GetAttachments()) {
		needed = append(needed, WithoutContent(attachment.GetKind(), &metav1.ObjectMeta{Namespace: c.SharedNamespace(policy), Name: attachment.GetName()}))
		ref, ids := render.SharedKey{Kind: spokev1.ReferenceKind(attachment.GetKind()), Name: attachment.GetName()}.Ref(), sets.New[string]()
		for _, snapshots := range policy.Snapshots {
			ids.Insert(snapshots[ref])
		}
		for id := range ids.Delete("") {
			needed = append(needed, WithoutContent(SecretKind, &metav1.ObjectMeta{Namespace: c.hub.Namespace, Name: names.SnapshotPrefix + id}))
		}
	}
	if len(needed) > 0 {
		needed = append(needed, WithoutContent(SecretKind, &metav1.ObjectMeta{Namespace: c.hub.Namespace, Name: names.DigestKeySecret}))
	}
	for _, shared := range needed {
		if err := c.hub.Get(ctx, client.ObjectKeyFromObject(shared), shared); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading %s, on which the policy's state depends: %w", client.ObjectKeyFromObject(shared), err)
		}
		c.Catalog.Add(shared)
	}
	return nil
}
