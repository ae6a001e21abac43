package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/spoke/provider"
)

var errNotOurs = errors.New("it exists, and Hubward did not make it; delete it, or hand it over with the label " + names.ManagedByLabel + "=" + manager)

// workload keeps the objects that run the agent.
type workload struct {
	cluster *provider.Cluster

	// ours are the objects that were seen with our label, in case they lose it.
	ours sets.Set[types.UID]

	// daemonSet is the DaemonSet as it was last seen to be right. The API server
	// adds too many defaults for its spec to be compared.
	daemonSet daemonSetVersion

	// removed is the DaemonSet that was last deleted, which the cache may still
	// show.
	removed types.UID
}

type daemonSetVersion struct {
	uid, serviceAccount types.UID
	generation          int64
}

// part is one object of the workload.
type part struct {
	obj client.Object

	// mutate sets the fields that are ours, and leaves others' labels alone.
	mutate func()
}

func newWorkload(cluster *provider.Cluster) *workload {
	return &workload{cluster: cluster, ours: sets.New[types.UID]()}
}

// parts are in the order in which they are made. The DaemonSet comes last.
func (w *workload) parts(secretData map[string][]byte) []part {
	global := metav1.ObjectMeta{Name: names.Agent}
	local := metav1.ObjectMeta{Namespace: names.Agent, Name: names.Agent}
	var (
		namespace      = &corev1.Namespace{ObjectMeta: global}
		account        = &corev1.ServiceAccount{ObjectMeta: local}
		clusterRole    = &rbacv1.ClusterRole{ObjectMeta: global}
		clusterBinding = &rbacv1.ClusterRoleBinding{ObjectMeta: global}
		role           = &rbacv1.Role{ObjectMeta: local}
		binding        = &rbacv1.RoleBinding{ObjectMeta: local}
		quota          = &corev1.ResourceQuota{ObjectMeta: local}
		secret         = &corev1.Secret{ObjectMeta: local}
		daemonSet      = &appsv1.DaemonSet{ObjectMeta: local}
	)
	return []part{
		{namespace, func() {
			namespace.Labels, namespace.Annotations = labels.Merge(namespace.Labels, namespaceLabels), labels.Merge(namespace.Annotations, namespaceAnnotations)
		}},
		// Its Secrets are left alone, since some platforms add their own.
		{account, func() { account.AutomountServiceAccountToken = new(true) }},
		{clusterRole, func() { clusterRole.Rules, clusterRole.AggregationRule = clusterRules(), nil }},
		{clusterBinding, func() { clusterBinding.RoleRef, clusterBinding.Subjects = roleRef("ClusterRole"), agentSubjects() }},
		{role, func() { role.Rules = namespaceRules() }},
		{binding, func() { binding.RoleRef, binding.Subjects = roleRef("Role"), agentSubjects() }},
		{quota, func() { quota.Spec = quotaSpec() }},
		// RBAC grants one name, so this is the pods' pull Secret as well.
		{secret, func() { secret.Type, secret.Data = corev1.SecretTypeDockerConfigJson, secretData }},
		{daemonSet, func() {
			if w.daemonSet != (daemonSetVersion{daemonSet.UID, account.UID, daemonSet.Generation}) {
				daemonSet.Spec = daemonSetSpec(w.cluster.Settings.NodeAgent, account.UID)
			}
		}},
	}
}

// ensure makes or repairs every part.
func (w *workload) ensure(ctx context.Context, credentials []byte, agentSecret nodestate.AgentSecret) error {
	secretData := map[string][]byte{corev1.DockerConfigJsonKey: credentials}
	maps.Copy(secretData, agentSecret)

	var account types.UID
	for _, p := range w.parts(secretData) {
		if err := w.ensurePart(ctx, p); apierrors.IsConflict(err) {
			return nil // The event for the newer version triggers another reconcile.
		} else if err != nil {
			return fmt.Errorf("keeping the %s: %w", kube.Describe(p.obj), err)
		}
		switch obj := p.obj.(type) {
		case *corev1.ServiceAccount:
			account = obj.UID
		case *appsv1.DaemonSet:
			if !spokev1.IsPaused(obj) {
				w.daemonSet = daemonSetVersion{obj.UID, account, obj.Generation}
			}
		}
	}
	return nil
}

// ensureAgent keeps the agent's workload, and notes in the view what fails. Nodes that
// already have an agent are served even so.
func (r *reconciler) ensureAgent(ctx context.Context, v *view, agentSecret nodestate.AgentSecret) {
	var credentials []byte
	credentials, v.pullErr = r.workload.pullCredentials(ctx)
	v.err = cmp.Or(v.err, r.workload.ensure(ctx, credentials, agentSecret))
}

func (w *workload) ensurePart(ctx context.Context, p part) error {
	c := w.cluster.GetClient()
	err := c.Get(ctx, client.ObjectKeyFromObject(p.obj), p.obj)
	exists := err == nil
	switch {
	case client.IgnoreNotFound(err) != nil:
		return err
	case exists && !w.owns(p.obj):
		return errNotOurs
	case p.obj.GetDeletionTimestamp() != nil:
		return errors.New("it is being deleted, and will be made again once it is gone")
	case spokev1.IsPaused(p.obj):
		return nil
	}

	before := p.obj.DeepCopyObject()
	p.obj.SetLabels(labels.Merge(p.obj.GetLabels(), labels.Set{nameLabel: names.Agent, names.ManagedByLabel: manager}))
	p.mutate()
	if err := w.setChartOwner(ctx, p.obj); err != nil {
		return err
	}
	if exists && equality.Semantic.DeepEqual(before, p.obj) {
		return nil
	}
	log.FromContext(ctx).Info("Writing the " + kube.Describe(p.obj))
	if exists {
		return c.Update(ctx, p.obj)
	}
	return w.create(ctx, p.obj)
}

// running returns the DaemonSet, or nil if there is none of ours.
func (w *workload) running(ctx context.Context) (*appsv1.DaemonSet, error) {
	daemonSet := &appsv1.DaemonSet{}
	if err := w.cluster.GetClient().Get(ctx, client.ObjectKey{Namespace: names.Agent, Name: names.Agent}, daemonSet); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if !w.owns(daemonSet) || daemonSet.UID == w.removed || daemonSet.DeletionTimestamp != nil {
		return nil, nil
	}
	return daemonSet, nil
}

// remove deletes the parts that are ours, the DaemonSet first. The namespace
// stays while it has pods: one on a dead node would keep it terminating, and so
// keep the next agent off every node.
func (w *workload) remove(ctx context.Context, hasPods bool) error {
	c := w.cluster.GetClient()
	for _, p := range slices.Backward(w.parts(nil)) {
		if _, isNamespace := p.obj.(*corev1.Namespace); isNamespace && hasPods {
			return nil
		}
		err := c.Get(ctx, client.ObjectKeyFromObject(p.obj), p.obj)
		if err == nil && spokev1.IsPaused(p.obj) {
			return nil // It would go with its namespace.
		}
		if err == nil && w.owns(p.obj) && p.obj.GetDeletionTimestamp() == nil {
			log.FromContext(ctx).Info("Deleting the " + kube.Describe(p.obj))
			err = c.Delete(ctx, p.obj, client.Preconditions{UID: new(p.obj.GetUID())})
			if _, isDaemonSet := p.obj.(*appsv1.DaemonSet); isDaemonSet && err == nil {
				w.removed = p.obj.GetUID()
			}
		}
		if ignoreStale(err) != nil {
			return fmt.Errorf("removing the %s: %w", kube.Describe(p.obj), err)
		}
	}
	w.ours.Clear()
	return nil
}

func (w *workload) owns(obj client.Object) bool {
	if obj.GetLabels()[names.ManagedByLabel] == manager {
		w.ours.Insert(obj.GetUID())
	}
	return w.ours.Has(obj.GetUID())
}

// create sends an apply, the one form of a create that RBAC can limit to a name.
func (w *workload) create(ctx context.Context, obj client.Object) error {
	c := w.cluster.GetClient()
	gvk, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	data, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	if err := c.Patch(ctx, obj, client.RawPatch(types.ApplyPatchType, data), client.FieldOwner(manager)); err != nil {
		return err
	}
	w.ours.Insert(obj.GetUID())
	return nil
}

// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=hubward-spoke,verbs=get

// setChartOwner makes the chart's ClusterRole the owner of a cluster-scoped part.
// However the chart is removed, the garbage collector then takes the agent too,
// which must not outlive the admission policy that confines it.
func (w *workload) setChartOwner(ctx context.Context, obj client.Object) error {
	owner := metav1.OwnerReference{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: names.Spoke}
	isChart := func(ref metav1.OwnerReference) bool { return ref.Kind == owner.Kind && ref.Name == owner.Name }
	if obj.GetNamespace() != "" || slices.ContainsFunc(obj.GetOwnerReferences(), isChart) {
		return nil
	}
	role := &rbacv1.ClusterRole{}
	if err := w.cluster.GetAPIReader().Get(ctx, client.ObjectKey{Name: owner.Name}, role); err != nil {
		return fmt.Errorf("reading its owner, the ClusterRole %s: %w", owner.Name, err)
	}
	owner.UID = role.UID
	obj.SetOwnerReferences(append(obj.GetOwnerReferences(), owner))
	return nil
}
