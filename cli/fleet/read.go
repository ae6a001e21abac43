package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tombstone"
)

// Hub is a client for a hub's API server.
type Hub struct {
	client.WithWatch

	// Config is what the client was made from.
	Config *rest.Config

	// Namespace is that of the hub's chart.
	Namespace string

	// Own is the user's namespace, whose view stands in for the fleet if they may not list Spokes.
	Own string

	// Liveness checks whether the hub itself runs.
	Liveness *liveness.Checker
}

// Kinds returns the hub's kinds that Read lists.
func Kinds() []string {
	all := []string{SpokeKind, ReportKind, ContractKind}
	for _, kind := range kinds.All {
		all = append(all, kind.PolicyName)
	}
	return all
}

// Read lists the hub's Kinds, which is enough to show their statuses. The options narrow
// the Spokes and their reports.
func Read(ctx context.Context, hub Hub, clusters ...client.ListOption) (*Model, error) {
	var (
		spokes    hubv1.SpokeList
		reports   hubv1.SpokeReportList
		contracts hubv1.ContractList
	)
	if err := hub.List(ctx, &spokes, clusters...); apierrors.IsForbidden(err) {
		return readAsTenant(ctx, hub, err)
	} else if err != nil {
		return nil, fmt.Errorf("listing the Spokes: %w", err)
	}
	if err := hub.List(ctx, &reports, clusters...); err != nil {
		return nil, fmt.Errorf("listing the SpokeReports: %w", err)
	}
	status, err := hub.Liveness.Check(ctx)
	if err != nil {
		return nil, err
	}
	policies, err := listPolicies(ctx, hub)
	if err != nil {
		return nil, err
	}
	held, err := HeldTombstones(ctx, hub)
	if err != nil && !IsUnavailable(err) {
		return nil, err
	}
	err = hub.List(ctx, &contracts)
	m := New(hub.Namespace, slices.Concat(items(&spokes), items(&reports), policies.objects, items(&contracts))...)
	m.Held = held
	m.Hub, m.unlisted, m.Warnings = status, policies.unlisted, policies.warnings
	return m, m.warnIfForbidden("Contracts", err)
}

// ListSpokes returns the hub's Spokes, or for a tenant those of their namespace's view.
func ListSpokes(ctx context.Context, hub Hub) ([]*hubv1.Spoke, error) {
	var spokes hubv1.SpokeList
	err := hub.List(ctx, &spokes)
	if apierrors.IsForbidden(err) {
		m, err := readAsTenant(ctx, hub, err)
		if err != nil {
			return nil, err
		}
		return m.Catalog.Spokes(), nil
	} else if err != nil {
		return nil, fmt.Errorf("listing the Spokes: %w", err)
	}
	return New(hub.Namespace, items(&spokes)...).Catalog.Spokes(), nil
}

// listedPolicies are those of every kind that the user may list.
type listedPolicies struct {
	objects  []client.Object
	unlisted map[string]string
	warnings []string
}

// listPolicies lists those of the whole hub, or of one namespace.
func listPolicies(ctx context.Context, hub Hub, namespace ...client.ListOption) (listedPolicies, error) {
	listed := listedPolicies{unlisted: map[string]string{}}
	for _, kind := range kinds.All {
		if len(namespace) > 0 && !kind.Namespaced {
			listed.unlisted[kind.Name] = "you see only the policies of your namespace"
			continue
		}
		policies, err := kind.ListPolicies(ctx, hub, namespace...)
		if IsUnavailable(err) {
			listed.unlisted[kind.Name] = WhyUnavailable(err, kind.PolicyResource, "hub")
			listed.warnings = append(listed.warnings, fmt.Sprintf("Leaving out every %s: %s", kind.PolicyName, listed.unlisted[kind.Name]))
		} else if err != nil {
			return listed, err
		}
		for _, policy := range policies {
			listed.objects = append(listed.objects, policy)
		}
	}
	return listed, nil
}

// HeldTombstones returns those of a mass deletion, which wait for a confirmation.
func HeldTombstones(ctx context.Context, hub client.Reader) ([]hubv1.Tombstone, error) {
	var list hubv1.TombstoneList
	if err := hub.List(ctx, &list, client.HasLabels{hubv1.HeldLabel}); err != nil {
		return nil, fmt.Errorf("listing the Tombstones: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(t hubv1.Tombstone) bool { return !tombstone.IsHeld(&t) }), nil
}

// ReadInputs adds the rest of what placement depends on, for the model's policies and
// for the proposed ones: Tombstones, windows, grants, revisions, and their snapshots and the shared Secrets
// and ConfigMaps WithoutContent. It returns the namespaces in which the user may not list those two.
func (m *Model) ReadInputs(ctx context.Context, hub Hub, proposed ...client.Object) (forbidden sets.Set[string], failure error) {
	for name := range m.reports {
		if err := m.CheckReport(name); err != nil {
			return nil, err
		}
	}
	if m.Tenant != "" {
		return nil, nil // A view has all of them.
	}
	m.checkNamespace(ctx, hub)

	add := func(what string, list client.ObjectList, opts ...client.ListOption) (listed bool) {
		err := hub.List(ctx, list, opts...)
		failure = errors.Join(failure, m.warnIfForbidden(what, err))
		for _, obj := range items(list) {
			if partial, ok := obj.(*metav1.PartialObjectMetadata); ok {
				obj = WithoutContent(partial.Kind, partial)
			}
			m.add(obj)
		}
		return err == nil
	}
	add("Tombstones", &hubv1.TombstoneList{})
	m.lacksRevisions = !add("revisions", &appsv1.ControllerRevisionList{}, client.InNamespace(hub.Namespace), client.MatchingLabelsSelector{Selector: revision.Selector()})

	add("MaintenanceWindows", &hubv1.MaintenanceWindowList{})
	var grants hubv1.ClusterGrantList
	if err := hub.List(ctx, &grants); IsUnavailable(err) {
		grants.Items = []hubv1.ClusterGrant{*AssumedGrant(slices.Concat(m.inputs, proposed))}
		if namespaces := grants.Items[0].Spec.Namespaces; len(namespaces) > 0 {
			m.Warnings = append(m.Warnings, "Assuming that every namespace may use every cluster: "+WhyUnavailable(err, "clustergrants", "hub"))
		}
	} else if err != nil {
		return nil, fmt.Errorf("listing the ClusterGrants: %w", err)
	}
	for _, grant := range items(&grants) {
		m.add(grant)
	}
	m.addSnapshots()

	namespaces, forbidden := sets.New[string](), sets.New[string]()
	for _, obj := range slices.Concat(m.inputs, proposed) {
		if _, ok := obj.(hubv1.Policy); ok {
			namespaces.Insert(cmp.Or(obj.GetNamespace(), hub.Namespace))
		}
	}
	for _, namespace := range sets.List(namespaces) {
		for _, kind := range []string{SecretKind, ConfigMapKind} {
			list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
			if !add("shared "+kind+"s in "+namespace, list, client.InNamespace(namespace), client.MatchingLabels{hubv1.ShareLabel: "true"}) {
				forbidden.Insert(namespace)
			}
		}
	}
	return forbidden, failure
}

func (m *Model) add(obj client.Object) {
	m.inputs = append(m.inputs, obj)
	m.Catalog.Add(obj)
}

// addSnapshots adds those that the revisions name, without their content.
func (m *Model) addSnapshots() {
	for name := range m.Catalog.SnapshotsInUse() {
		m.add(WithoutContent(SecretKind, &metav1.ObjectMeta{Namespace: m.Catalog.Namespace(), Name: name}))
	}
}

// checkNamespace warns if the hub's chart is not in the namespace that the user named,
// because every revision and shared Secret would seem to be missing there.
func (m *Model) checkNamespace(ctx context.Context, hub Hub) {
	err := hub.Get(ctx, client.ObjectKey{Namespace: hub.Namespace, Name: names.HubConfigMap}, &corev1.ConfigMap{})
	if apierrors.IsNotFound(err) && (!m.Hub.Stopped() || m.Hub.Namespace != hub.Namespace) {
		m.Warnings = append(m.Warnings, fmt.Sprintf(
			"The hub's chart is not in the namespace %s, so revisions and shared Secrets may be missing below; name its own with --hub-namespace", hub.Namespace))
	}
}

// warnIfForbidden turns a refused list into a warning, so that a user with few rights
// still gets an answer. It returns any other error.
func (m *Model) warnIfForbidden(what string, err error) error {
	if apierrors.IsForbidden(err) {
		m.Warnings = append(m.Warnings, fmt.Sprintf("Assuming that there are no %s: %v", what, err))
	} else if err != nil && !IsUnavailable(err) {
		return fmt.Errorf("listing the %s: %w", what, err)
	}
	return nil
}

// AssumedGrant gives every cluster to the namespaces of some policies. It stands in for the
// ClusterGrants that a user may not list.
func AssumedGrant(objects []client.Object) *hubv1.ClusterGrant {
	namespaces := sets.New[string]()
	for _, obj := range objects {
		if _, isPolicy := obj.(hubv1.Policy); isPolicy && obj.GetNamespace() != "" {
			namespaces.Insert(obj.GetNamespace())
		}
	}
	spec := hubv1.ClusterGrantSpec{Namespaces: sets.List(namespaces)}
	return &hubv1.ClusterGrant{ObjectMeta: metav1.ObjectMeta{Name: "assumed", UID: "assumed", ResourceVersion: strings.Join(spec.Namespaces, ",")}, Spec: spec}
}

// WithoutContent returns a Secret or ConfigMap that has obj's name and labels, and no content.
func WithoutContent(kind string, obj metav1.Object) client.Object {
	identity := metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels()}
	if kind == SecretKind {
		return &corev1.Secret{ObjectMeta: identity}
	}
	return &corev1.ConfigMap{ObjectMeta: identity}
}

func items(list client.ObjectList) (objects []client.Object) {
	_ = meta.EachListItem(list, func(item runtime.Object) error { // It fails only for what is no list.
		objects = append(objects, item.(client.Object))
		return nil
	})
	return objects
}
