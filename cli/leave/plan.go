package leave

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wire"
)

// leavePlan is what leaving would do to a cluster.
type leavePlan struct {
	// clusterID is the UID of kube-system.
	clusterID types.UID

	// joined is true while the cluster has a key, or a record of a delivered object.
	joined bool

	// dials is true while the chart names a hub that the cluster has not left. A spoke
	// that has yet to start has no key, and would still join.
	dials bool

	// name and key are from the cluster's certificate, and empty without one.
	name, key string

	// spoke is the cluster's Spoke on the hub, or nil.
	spoke *hubv1.Spoke

	// hosted is true if the chart has no Deployment. hostedClusters counts the clusters that
	// this one's spoke serves.
	hosted         bool
	hostedClusters int
	release        string

	// contracts are deleted in any case, and in this order.
	contracts     []client.Object
	deleted, kept []client.Object

	// warnings say what could not be read.
	warnings []string
}

// readPlan works out what leaving would do. It changes nothing, and finds every mistake in
// the flags that it can.
func (d *departure) readPlan(ctx context.Context) (*leavePlan, error) {
	configMap := &corev1.ConfigMap{}
	if err := d.cluster.Get(ctx, client.ObjectKey{Namespace: d.namespace, Name: names.SpokeConfigMap}, configMap); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("this cluster has no spoke chart in the namespace %s; choose the cluster that is to leave with --context, or pass --namespace", d.namespace)
	} else if err != nil {
		return nil, fmt.Errorf("reading the spoke chart's ConfigMap: %w", err)
	}
	err := d.cluster.Get(ctx, client.ObjectKey{Namespace: d.namespace, Name: names.Spoke}, &appsv1.Deployment{})
	plan := &leavePlan{hosted: apierrors.IsNotFound(err), release: cmp.Or(configMap.Annotations["meta.helm.sh/release-name"], names.Spoke)}
	// A newer chart's settings may not parse. The spoke's key then shows whether it has
	// joined.
	if chosen, err := settings.Parse(settings.Read(configMap)); err == nil {
		plan.dials = chosen.Hub.Address != "" && !chosen.Left
	}

	var hostedClusters corev1.SecretList
	err = errors.Join(client.IgnoreNotFound(err), d.cluster.List(ctx, &hostedClusters, client.InNamespace(d.namespace), client.MatchingLabels{spokev1.ClusterLabel: "true"}))
	plan.hostedClusters = len(hostedClusters.Items)
	if err := errors.Join(err, d.readJoined(ctx, plan), d.readObjects(ctx, plan)); err != nil {
		return nil, err
	}
	return plan, d.findSpoke(ctx, plan)
}

// readJoined looks for the key and the records under the names that the spoke gives them.
// A Secret of the same type with another name is a copy, perhaps of an earlier key.
func (d *departure) readJoined(ctx context.Context, plan *leavePlan) error {
	identity := &corev1.Secret{}
	if err := d.cluster.Get(ctx, client.ObjectKey{Namespace: d.namespace, Name: names.IdentitySecret}, identity); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the Secret %s: %w", names.IdentitySecret, err)
	}
	if identity.Type == spokev1.IdentitySecretType {
		plan.joined = true
		if chain, err := certutil.ParseCertsPEM(identity.Data[corev1.TLSCertKey]); err == nil {
			plan.name, plan.key = chain[0].Subject.CommonName, wire.Fingerprint(chain[0].RawSubjectPublicKeyInfo)
		}
		return nil
	}
	records := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	if err := d.cluster.List(ctx, records, client.InNamespace(d.namespace), client.MatchingFields{"type": spokev1.RecordSecretType}); err != nil {
		return fmt.Errorf("listing the Secrets of type %s: %w", spokev1.RecordSecretType, err)
	}
	plan.joined = slices.ContainsFunc(records.Items, func(record metav1.PartialObjectMetadata) bool { return kinds.IsRecord(&record) })
	return nil
}

// isDelivered reports whether an object is marked as delivered under its own kind,
// namespace and name, and to this cluster. A copy has the marks of its original.
func (p *leavePlan) isDelivered(obj client.Object) bool {
	key, _ := kinds.ParseKey(obj.GetAnnotations()[spokev1.DeliveredAsAnnotation])
	return key == kinds.Key{Kind: kube.KindOf(obj), Namespace: obj.GetNamespace(), Name: obj.GetName()} && !spokev1.MadeElsewhere(obj, p.clusterID)
}

func (d *departure) readObjects(ctx context.Context, plan *leavePlan) error {
	system := &corev1.Namespace{}
	if err := d.cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return fmt.Errorf("identifying the cluster: %w", err)
	}
	plan.clusterID = system.UID
	for _, kind := range kinds.All {
		objects, err := kind.List(ctx, d.cluster)
		if _, isUpgrade := kind.New().(*spokev1.SpokeUpgrade); isUpgrade && fleet.IsUnavailable(err) {
			continue // An older chart lacks the kind, and deleting one undoes nothing.
		}
		if kind.IsBundle && fleet.IsUnavailable(err) {
			// No bundle is deleted, so the plan is right without them.
			plan.warnings = append(plan.warnings, fmt.Sprintf("Any %s stays, and is not listed: %s", kind.Name, fleet.WhyUnavailable(err, kind.Resource, "spoke")))
		} else if err != nil {
			return err
		}
		for _, obj := range objects {
			_, forNodes := obj.(spokev1.NodeConfig)
			if meant := plan.isDelivered(obj) || (forNodes && d.includeOwn); meant && d.restore && !spokev1.IsPaused(obj) && !kind.IsBundle {
				plan.deleted = append(plan.deleted, obj)
			} else {
				plan.kept = append(plan.kept, obj)
			}
		}
	}
	return d.readContracts(ctx, plan)
}

func (d *departure) readContracts(ctx context.Context, plan *leavePlan) error {
	var (
		reservations spokev1.ReservationList
		allocations  spokev1.AllocationList
	)
	if err := errors.Join(d.cluster.List(ctx, &reservations), d.cluster.List(ctx, &allocations)); err != nil {
		return fmt.Errorf("listing the contracts: %w", err)
	}
	for _, r := range reservations.Items {
		if r.Status.Phase.IsFinal() {
			continue
		}
		// Its Solver would buy again.
		if owner := metav1.GetControllerOf(&r); owner != nil && owner.Kind == "Solver" && owner.APIVersion == spokev1.GroupVersion.String() {
			plan.contracts = append(plan.contracts, &spokev1.Solver{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: owner.Name, UID: owner.UID}})
		}
		plan.contracts = append(plan.contracts, &r)
	}
	for _, a := range allocations.Items {
		switch {
		case a.Status.Phase.IsFinal():
		case spokev1.IsPaused(&a):
			plan.kept = append(plan.kept, &a)
		default:
			plan.contracts = append(plan.contracts, &a)
		}
	}
	return nil
}

func (d *departure) describe(plan *leavePlan) *output.Table {
	table := &output.Table{Header: "ACTION\tOBJECT\tWHY"}
	for _, obj := range plan.contracts {
		why := "its contract ends, and the namespace that was lent for it goes"
		if isOwedNotice(obj) && !d.noNotice {
			why += ", after the buyer's notice period"
		}
		table.Add("delete", nameOf(obj), why)
	}
	if plan.joined {
		table.Add("destroy", "the key of "+cmp.Or(plan.name, "this cluster"), "it needs a new token to join again")
	} else if plan.dials {
		table.Add("annotate", "configmap/"+names.SpokeConfigMap, "its spoke would otherwise still join")
	}
	if plan.spoke != nil {
		table.Add("delete", nameOf(plan.spoke), "on the hub")
	}
	for _, obj := range plan.deleted {
		table.Add("delete", nameOf(obj), plan.originOf(obj))
	}
	for _, obj := range plan.kept {
		table.Add("keep", nameOf(obj), plan.originOf(obj))
	}
	return table
}

func (p *leavePlan) originOf(obj client.Object) string {
	switch {
	case spokev1.IsPaused(obj):
		return "it is paused"
	case p.isDelivered(obj) && isBundle(obj):
		return "the hub delivered it, but deleting it would remove its workloads"
	case p.isDelivered(obj):
		return "the hub delivered it"
	default:
		return "it is the cluster's own"
	}
}

func isBundle(obj client.Object) bool {
	_, is := obj.(spokev1.AnyBundle)
	return is
}

// nameOf returns kind/name, or kind/namespace/name.
func nameOf(obj client.Object) string {
	return path.Join(strings.ToLower(kube.KindOf(obj)), obj.GetNamespace(), obj.GetName())
}
