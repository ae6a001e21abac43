package kubelet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// slotAnnotation marks the pods that the lab runs, and holds Target.Slot.
	slotAnnotation = "lab.hubward.dev/slot"
	// revisionAnnotation differs on a pod that must be replaced.
	revisionAnnotation = "lab.hubward.dev/revision"
)

// podSet is the pods that a Deployment, DaemonSet or Job should have.
type podSet struct {
	key      client.ObjectKey
	kind     schema.GroupVersionKind
	owner    client.Object
	template corev1.PodTemplateSpec
	slots    []slot
	// rolling replaces one pod at a time.
	rolling bool
}

// slot is a place for one pod at a time.
type slot struct{ name, node string }

type podCount struct{ total, updated, ready int32 }

// sync creates and deletes pods until they are those of the set.
func (k *Kubelet) sync(ctx context.Context, set podSet) (podCount, error) {
	pods, err := k.podsOf(ctx, set)
	if err != nil {
		return podCount{}, err
	}
	revision, err := k.revision(ctx, set)
	if err != nil {
		return podCount{}, err
	}

	var count podCount
	var doomed, outdated []*corev1.Pod
	vacant := slices.Clone(set.slots)
	for _, pod := range pods {
		count.total++
		i := slices.IndexFunc(vacant, func(s slot) bool { return s.name == pod.Annotations[slotAnnotation] })
		if i >= 0 {
			vacant = slices.Delete(vacant, i, i+1)
		}
		switch current := revision == "" || pod.Annotations[revisionAnnotation] == revision; {
		case pod.DeletionTimestamp != nil:
			continue
		case i < 0, !current && (!set.rolling || !isReady(pod)):
			doomed = append(doomed, pod)
			continue
		case current:
			count.updated++
		default:
			outdated = append(outdated, pod)
		}
		if isReady(pod) {
			count.ready++
		}
	}
	if len(outdated) > 0 && int(count.ready) == len(set.slots) {
		doomed = append(doomed, outdated[0])
	}

	for _, pod := range doomed {
		if err := k.cached.Delete(ctx, pod); client.IgnoreNotFound(err) != nil {
			return count, err
		}
	}
	if revision == "" {
		return count, nil
	}
	for _, s := range vacant {
		if err := k.cached.Create(ctx, newPod(set, s, revision)); err != nil {
			return count, fmt.Errorf("creating a pod of %s %s: %w", set.kind.Kind, set.key, err)
		}
	}
	return count, nil
}

// podsOf reads past the cache, which may lack a pod that was just created.
func (k *Kubelet) podsOf(ctx context.Context, set podSet) ([]*corev1.Pod, error) {
	var list corev1.PodList
	if err := k.live.List(ctx, &list, client.InNamespace(set.key.Namespace)); err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for _, pod := range list.Items {
		if owner := metav1.GetControllerOf(&pod); isOurs(&pod) && owner.Kind == set.kind.Kind && owner.Name == set.key.Name {
			pods = append(pods, &pod)
		}
	}
	return pods, nil
}

// revision identifies the workload, its template and its ServiceAccount, whose
// tokens die with it. It is empty while no pod can be made.
func (k *Kubelet) revision(ctx context.Context, set podSet) (string, error) {
	var account corev1.ServiceAccount
	err := k.cached.Get(ctx, client.ObjectKey{Namespace: set.key.Namespace, Name: set.template.Spec.ServiceAccountName}, &account)
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	template, err := json.Marshal(set.template)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(template, set.owner.GetUID(), account.UID))), nil
}

func newPod(set podSet, s slot, revision string) *corev1.Pod {
	template := set.template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.GenerateName = set.key.Namespace, set.key.Name+"-"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set.owner, set.kind)}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, slotAnnotation, s.name)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, revisionAnnotation, revision)
	pod.Spec.NodeName = s.node
	return pod
}

func isOurs(pod *corev1.Pod) bool {
	return pod.Annotations[slotAnnotation] != "" && metav1.GetControllerOf(pod) != nil
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
