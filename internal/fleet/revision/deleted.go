package revision

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

// KeepDeleted is how long a deleted policy and its revisions are kept.
const KeepDeleted = 7 * 24 * time.Hour

// A deleted policy is kept as one more ControllerRevision beside its others, so a backup
// has it. These are a stored format.
const (
	deletedLabel        = "hubward.dev/deleted"
	deletedAtAnnotation = "hubward.dev/deleted-at"

	// uidAnnotation tells the deleted policy from one that has taken its name.
	uidAnnotation = "hubward.dev/policy-uid"
)

// Deleted is the record of a deleted policy.
type Deleted struct {
	Key    kinds.Key
	UID    types.UID
	At     time.Time
	Object *appsv1.ControllerRevision
}

// DecodeDeleted reads a ControllerRevision, if it is the record of a deleted policy.
func DecodeDeleted(obj *appsv1.ControllerRevision) (_ Deleted, ok bool) {
	key, ok := kinds.ParseKey(obj.Annotations[policyKey])
	if !ok || obj.Labels[deletedLabel] == "" || obj.Name != deletedName(key) || kinds.Named(key.Kind) == nil {
		return Deleted{}, false
	}
	at, err := time.Parse(time.RFC3339, obj.Annotations[deletedAtAnnotation])
	return Deleted{Key: key, UID: types.UID(obj.Annotations[uidAnnotation]), At: at, Object: obj}, err == nil
}

// Policy returns the policy, ready to be created again.
func (d Deleted) Policy() (hubv1.Policy, error) {
	policy := kinds.Named(d.Key.Kind).NewPolicy()
	if err := json.Unmarshal(d.Object.Data.Raw, policy); err != nil {
		return nil, fmt.Errorf("reading the ControllerRevision %s: %w", d.Object.Name, err)
	}
	return policy, nil
}

// Delete deletes the record, but not a newer one of the same name.
func (d Deleted) Delete(ctx context.Context, c client.Writer) error {
	if err := c.Delete(ctx, d.Object.DeepCopy(), client.Preconditions{UID: &d.Object.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the record of the deleted policy for %s: %w", d.Key, err)
	}
	return nil
}

// ListDeleted returns the records of all deleted policies, or of those with these keys.
func ListDeleted(ctx context.Context, reader client.Reader, namespace string, only ...kinds.Key) ([]Deleted, error) {
	matching := client.MatchingLabels{deletedLabel: "true"}
	if len(only) == 1 {
		matching[policyKey] = only[0].ID().String()
	}
	var list appsv1.ControllerRevisionList
	if err := reader.List(ctx, &list, client.InNamespace(namespace), matching); err != nil {
		return nil, fmt.Errorf("listing the deleted policies in %s: %w", namespace, err)
	}
	var all []Deleted
	for i := range list.Items {
		if d, ok := DecodeDeleted(&list.Items[i]); ok && (len(only) == 0 || slices.Contains(only, d.Key)) {
			all = append(all, d)
		}
	}
	return all, nil
}

// SaveDeleted records a policy that is being deleted, in place of any earlier one of its
// name. c must not read from a cache.
func SaveDeleted(ctx context.Context, c client.Client, namespace string, policy hubv1.Policy, now time.Time) error {
	key := kinds.OfPolicy(policy).Key(policy)
	earlier, err := ListDeleted(ctx, c, namespace, key)
	if err != nil {
		return err
	}
	for _, d := range earlier {
		if d.UID == policy.GetUID() {
			return nil
		}
		if err := d.Delete(ctx, c); err != nil {
			return err
		}
	}
	data, err := sortedJSON(manifestOf(policy))
	if err == nil {
		err = c.Create(ctx, &appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: data}, ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: deletedName(key),
			Labels: map[string]string{policyKey: key.ID().String(), deletedLabel: "true"},
			Annotations: map[string]string{
				policyKey: key.String(), uidAnnotation: string(policy.GetUID()), deletedAtAnnotation: now.UTC().Format(time.RFC3339),
			},
		}})
	}
	if err != nil {
		return fmt.Errorf("recording the deleted policy for %s: %w", key, err)
	}
	return nil
}

// manifestOf returns a policy without its status, and without what belongs to this one
// object: its identity, owners, finalizers, and the requests that were made of it.
func manifestOf(policy hubv1.Policy) hubv1.Policy {
	manifest := policy.DeepCopyObject().(hubv1.Policy)
	*manifest.GetPolicyStatus() = hubv1.PolicyStatus{}
	meta := manifest.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	*meta = metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, Labels: meta.Labels, Annotations: meta.Annotations}
	for _, request := range []string{
		hubv1.ApproveAnnotation, hubv1.UndoAnnotation, hubv1.RetryAnnotation,
		hubv1.ConfirmWithdrawalAnnotation, hubv1.ConfirmRelabelAnnotation, hubv1.RequestedByAnnotation,
	} {
		delete(meta.Annotations, request)
	}
	manifest.GetObjectKind().SetGroupVersionKind(hubv1.GroupVersion.WithKind(kinds.OfPolicy(policy).PolicyName))
	return manifest
}

func deletedName(key kinds.Key) string { return objectName(key, "deleted") }
