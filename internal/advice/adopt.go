package advice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

const fieldOwner = client.FieldOwner("hubward-recommendations")

// The errors for which a change is refused.
var (
	ErrStale         = errors.New("it has changed since the advice was given; the rule's next run advises anew")
	ErrNothingToUndo = errors.New("there is no adopted advice to undo")
	ErrChanged       = errors.New("it has been changed since the advice was adopted, and is left as it is")
)

// Live is a workload that was just read from the API server. Its writes fail with a conflict if anyone
// else has written the object since.
type Live struct {
	*Workload
	Object *unstructured.Unstructured

	// Template is the object of TemplateRef.
	Template *unstructured.Unstructured

	client client.Client
}

// NewLive wraps an object that was just read.
func NewLive(ctx context.Context, c client.Client, obj *unstructured.Unstructured) (*Live, error) {
	template, err := getTemplate(ctx, c, obj)
	if err != nil {
		return nil, err
	}
	w, err := read(ctx, c, obj, template)
	return &Live{Workload: w, Object: obj, Template: template, client: c}, err
}

// WithLive reads a workload and calls f, again if its write meets a conflict.
func WithLive(ctx context.Context, c client.Client, ref spokev1.TargetReference, f func(*Live) error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		obj := Object(ref)
		if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		live, err := NewLive(ctx, c, obj)
		if err != nil {
			return err
		}
		return f(live)
	})
}

// Has reports whether the workload has whichever of the values are set.
func (w *Workload) Has(values spokev1.Values) bool {
	return (values.Containers == nil || equality.Semantic.DeepEqual(values.Containers, w.Values())) &&
		(values.Replicas == nil || *values.Replicas == w.Replicas)
}

// Record returns the record of a recommender's last adoption, or nil. It is Reverted if somebody has
// overwritten a value that the adoption set.
func (l *Live) Record(recommender spokev1.RecommenderName) *Record {
	record := RecordOf(l.Object, recommender)
	if record != nil && !record.Ended() && record.IsOverwritten(l.Workload) {
		record.Revert()
	}
	return record
}

// Adopt moves the workload toward a Resource or Replicas Recommendation, by at
// most maxStep of each value, or all the way if that is zero. With a rule's
// name, the change is left for that rule to watch.
func (l *Live) Adopt(ctx context.Context, rec *spokev1.Recommendation, maxStep float64, rule string) (*Record, error) {
	if !l.Has(rec.Status.Current) {
		return nil, ErrStale
	}
	record := &Record{Rule: rule, Time: metav1.Now()}
	switch advised := rec.Status.Advised; {
	case rec.Spec.Recommender == spokev1.RecommenderReplicas && advised.Replicas != nil:
		record.Before.Replicas, record.After.Replicas = new(l.Replicas), new(stepReplicas(l.Replicas, *advised.Replicas, maxStep))
	case rec.Spec.Recommender == spokev1.RecommenderResource && sameNames(l.Values(), advised.Containers):
		record.Before.Containers, record.After.Containers = l.Values(), stepContainers(l.Values(), advised.Containers, maxStep)
	default:
		return nil, ErrStale
	}
	record.Phase, record.Message = spokev1.AdoptionAdopted, Change(record.Before, record.After)
	if rule != "" {
		record.Phase = spokev1.AdoptionRollingOut
		// A run may start before the last step's watch has ended. Undo must then go back past that step too,
		// because its cut may be the cause of a kill.
		if last := RecordOf(l.Object, rec.Spec.Recommender); last.isWatchedCut() && l.Has(last.After) {
			record.Before = last.Before
		}
	}
	return record, l.write(ctx, rec.Spec.Recommender, record, record.After)
}

// Undo puts back what the last adoption of a recommender's advice changed.
func (l *Live) Undo(ctx context.Context, recommender spokev1.RecommenderName, why string) (*Record, error) {
	record := RecordOf(l.Object, recommender)
	switch {
	case record == nil || record.Phase == spokev1.AdoptionUndone:
		return nil, ErrNothingToUndo
	case !l.Has(record.After) || (record.Before.Containers != nil && !sameNames(l.Values(), record.Before.Containers)):
		return nil, ErrChanged
	}
	record.Phase, record.Message = spokev1.AdoptionUndone, why+": "+Change(record.After, record.Before)
	if err := l.write(ctx, recommender, record, record.Before); err != nil {
		return nil, err
	}
	if recommender == spokev1.RecommenderResource {
		return record, l.disown(ctx, l.Template)
	}
	return record, l.disown(ctx, l.Object)
}

// disown gives up the fields that an adoption took. Otherwise their former owner's next server-side apply
// of a new value would fail with a conflict, even after the undo.
func (l *Live) disown(ctx context.Context, obj *unstructured.Unstructured) error {
	ours := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == string(fieldOwner) }
	if !slices.ContainsFunc(obj.GetManagedFields(), ours) {
		return nil
	}
	// The undo has started a rollout, so the status changes often.
	err := retry.RetryOnConflict(wait.Backoff{Steps: 8, Duration: 20 * time.Millisecond, Factor: 2}, func() error {
		if err := l.client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		before := obj.DeepCopy()
		obj.SetManagedFields(slices.DeleteFunc(obj.GetManagedFields(), ours))
		return l.client.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), fieldOwner)
	})
	if err != nil {
		// Not wrapped: a conflict must not make the caller start over.
		return errors.New("the change is undone, but the field manager " + string(fieldOwner) + " keeps its fields: " + err.Error())
	}
	return nil
}

// SaveRecord stores a record, and changes nothing else.
func (l *Live) SaveRecord(ctx context.Context, recommender spokev1.RecommenderName, record *Record) error {
	return l.write(ctx, recommender, record, spokev1.Values{})
}

func (l *Live) write(ctx context.Context, recommender spokev1.RecommenderName, record *Record, values spokev1.Values) error {
	if values.Containers != nil && l.TemplateRef != l.Ref {
		return l.writeReferenced(ctx, record, values.Containers)
	}
	changed := l.Object.DeepCopy()
	if values.Containers != nil {
		patch, err := jsonpatch.DecodePatch([]byte(encode(l.operations(values.Containers))))
		if err != nil {
			return err
		}
		data, err := patch.Apply([]byte(encode(changed)))
		if err != nil {
			return fmt.Errorf("setting the containers' resources: %w", err)
		}
		if err := changed.UnmarshalJSON(data); err != nil {
			return err
		}
	}
	if values.Replicas != nil {
		if err := l.scale(ctx, changed, *values.Replicas); err != nil {
			return err
		}
	}
	setRecord(changed, recommender, record)
	if err := l.client.Patch(ctx, changed, client.MergeFromWithOptions(l.Object, client.MergeFromWithOptimisticLock{}), fieldOwner); err != nil {
		return err
	}
	l.Object = changed
	if l.TemplateRef == l.Ref {
		l.Template = changed
	}
	return nil
}

// writeReferenced changes a pod template that lies in another object than the record. That takes two
// writes, whose order ensures that the advised values are never in effect without an open record.
func (l *Live) writeReferenced(ctx context.Context, record *Record, values []spokev1.ContainerValues) error {
	patch := client.RawPatch(types.JSONPatchType, []byte(encode(l.operations(values))))
	if record.Phase == spokev1.AdoptionUndone {
		if err := l.client.Patch(ctx, l.Template, patch, fieldOwner); err != nil {
			return err
		}
		// The workload's controller reacts to the template at once, so a lock would only bring a conflict.
		before := l.Object.DeepCopy()
		setRecord(l.Object, spokev1.RecommenderResource, record)
		return l.client.Patch(ctx, l.Object, client.MergeFrom(before), fieldOwner)
	}
	if err := l.client.Patch(ctx, l.Template.DeepCopy(), patch, fieldOwner, client.DryRunAll); err != nil {
		return err
	}
	if err := l.SaveRecord(ctx, spokev1.RecommenderResource, record); err != nil {
		return err
	}
	return l.client.Patch(ctx, l.Template, patch, fieldOwner)
}

// scale sets the replicas in changed. A custom kind takes a write of its own.
func (l *Live) scale(ctx context.Context, changed *unstructured.Unstructured, replicas int32) error {
	if l.BuiltIn() {
		return unstructured.SetNestedField(changed.Object, int64(replicas), "spec", "replicas")
	}
	scale := Object(spokev1.TargetReference{APIVersion: "autoscaling/v1", Kind: "Scale"})
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"replicas":%d}}`, l.Object.GetResourceVersion(), replicas)
	if err := l.client.SubResource("scale").Patch(ctx, l.Object.DeepCopy(), client.RawPatch(types.MergePatchType, patch), client.WithSubResourceBody(scale), fieldOwner); err != nil {
		return err
	}
	l.Object.SetResourceVersion(scale.GetResourceVersion())
	changed.SetResourceVersion(scale.GetResourceVersion())
	return nil
}

// Report writes the adoption status to a Recommendation, if it still exists.
func Report(ctx context.Context, c client.Client, key client.ObjectKey, status spokev1.AdoptionStatus) error {
	rec := &spokev1.Recommendation{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}},"status":{"adoption":%s}}`, PhaseLabel, encode(status))
	if err := c.Patch(ctx, rec, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("noting the adoption on the Recommendation %s: %w", key, err)
	}
	return nil
}
