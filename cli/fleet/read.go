package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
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

	// Namespace is that of the hub's chart.
	Namespace string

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
	if err := hub.List(ctx, &spokes, clusters...); err != nil {
		return nil, fmt.Errorf("listing the Spokes: %w", err)
	}
	if err := hub.List(ctx, &reports, clusters...); err != nil {
		return nil, fmt.Errorf("listing the SpokeReports: %w", err)
	}
	status, err := hub.Liveness.Check(ctx)
	if err != nil {
		return nil, err
	}
	objects, unlisted := slices.Concat(items(&spokes), items(&reports)), map[string]string{}
	var warnings []string
	for _, kind := range kinds.All {
		policies, err := kind.ListPolicies(ctx, hub)
		if IsUnavailable(err) {
			unlisted[kind.Name] = WhyUnavailable(err, kind.PolicyResource, "hub")
			warnings = append(warnings, fmt.Sprintf("Leaving out every %s: %s", kind.PolicyName, unlisted[kind.Name]))
		} else if err != nil {
			return nil, err
		}
		for _, policy := range policies {
			objects = append(objects, policy)
		}
	}
	held, err := HeldTombstones(ctx, hub)
	if err != nil && !IsUnavailable(err) {
		return nil, err
	}
	err = hub.List(ctx, &contracts)
	m := New(hub.Namespace, append(objects, items(&contracts)...)...)
	m.Held = held
	m.Hub, m.unlisted, m.Warnings = status, unlisted, warnings
	return m, m.warnIfForbidden("Contracts", err)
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
// for the proposed ones: Tombstones, windows, revisions, and their snapshots and the shared Secrets
// and ConfigMaps WithoutContent. It returns the namespaces in which the user may not list those two.
func (m *Model) ReadInputs(ctx context.Context, hub Hub, proposed ...client.Object) (forbidden sets.Set[string], failure error) {
	for name := range m.reports {
		if _, err := m.Entries(name); err != nil {
			return nil, err
		}
	}
	m.checkNamespace(ctx, hub)

	add := func(what string, list client.ObjectList, opts ...client.ListOption) (listed bool) {
		err := hub.List(ctx, list, opts...)
		failure = errors.Join(failure, m.warnIfForbidden(what, err))
		for _, obj := range items(list) {
			if partial, ok := obj.(*metav1.PartialObjectMetadata); ok {
				obj = WithoutContent(partial.Kind, partial)
			}
			m.inputs = append(m.inputs, obj)
			m.Catalog.Add(obj)
		}
		return err == nil
	}
	add("Tombstones", &hubv1.TombstoneList{})
	m.lacksRevisions = !add("revisions", &appsv1.ControllerRevisionList{}, client.InNamespace(hub.Namespace), client.MatchingLabelsSelector{Selector: revision.Selector()})

	add("MaintenanceWindows", &hubv1.MaintenanceWindowList{})
	for name := range m.Catalog.SnapshotsInUse() {
		snapshot := WithoutContent(SecretKind, &metav1.ObjectMeta{Namespace: hub.Namespace, Name: name})
		m.inputs = append(m.inputs, snapshot)
		m.Catalog.Add(snapshot)
	}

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
