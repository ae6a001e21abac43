package revision

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/source"
)

// Wanted is what a policy's stored revisions should be.
type Wanted struct {
	History rollout.History

	// Snapshots are by revision.
	Snapshots map[string]render.Snapshots

	// Decisions are added to the latest revision.
	Decisions []Decision

	// These describe the latest revision, which is the only one that can be new.
	Content render.Content
	Spec    string
	Pins    source.Pins
}

// IsStored reports whether Save would write nothing.
func (w Wanted) IsStored(stored []Stored) bool {
	return slices.Equal(w.History, HistoryOf(stored)) && !slices.ContainsFunc(stored, w.addsTo)
}

// addsTo reports whether a revision lacks some snapshot or decision.
func (w Wanted) addsTo(s Stored) bool {
	return !maps.Equal(s.Snapshots, w.Snapshots[s.Name]) || (len(w.Decisions) > 0 && s.Name == w.History.Latest().Name)
}

// Save creates, updates and deletes ControllerRevisions, oldest first, until they are as wanted.
func Save(ctx context.Context, c client.Writer, namespace string, key kinds.Key, stored []Stored, w Wanted) error {
	left := map[string]Stored{}
	for _, s := range stored {
		left[s.Name] = s
	}
	for _, r := range w.History {
		was, exists := left[r.Name]
		delete(left, r.Name)
		var err error
		if !exists {
			err = w.create(ctx, c, metav1.ObjectMeta{Namespace: namespace, Name: objectName(key, r.Name)}, key, r)
		} else if was.Revision != r || w.addsTo(was) {
			err = c.Update(ctx, w.fill(was.Object.DeepCopy(), r, was.Decisions))
		}
		if err != nil {
			return fmt.Errorf("saving the revision %s for %s: %w", r.Name, key, err)
		}
	}
	return Delete(ctx, c, slices.Collect(maps.Values(left))...)
}

func (w Wanted) create(ctx context.Context, c client.Writer, meta metav1.ObjectMeta, key kinds.Key, r rollout.Revision) error {
	data, err := sortedJSON(w.Content)
	if err != nil {
		return err
	}
	meta.Labels = map[string]string{policyKey: key.ID().String(), nameLabel: r.Name}
	meta.Annotations = map[string]string{policyKey: key.String()}
	if w.Spec != "" && w.Spec != r.Name {
		meta.Annotations[specAnnotation] = w.Spec
	}
	annotate(meta.Annotations, pinsAnnotation, w.Pins, len(w.Pins) > 0)
	return c.Create(ctx, w.fill(&appsv1.ControllerRevision{ObjectMeta: meta, Data: runtime.RawExtension{Raw: data}}, r, nil))
}

// fill sets all that can change in a stored revision.
func (w Wanted) fill(obj *appsv1.ControllerRevision, r rollout.Revision, decisions []Decision) *appsv1.ControllerRevision {
	obj.Revision = r.Number
	delete(obj.Labels, outcomeLabel)
	rollingBack := r.Outcome == hubv1.RolloutRollingBack
	if rollingBack {
		obj.Labels[outcomeLabel] = string(hubv1.RolloutHalted)
	} else if r.Outcome != "" {
		obj.Labels[outcomeLabel] = string(r.Outcome)
	}
	if r.Name == w.History.Latest().Name {
		decisions = slices.Concat(decisions, w.Decisions)
	}
	annotate(obj.Annotations, failureAnnotation, failure{r.Stage, r.Failure, rollingBack}, r.Outcome.HasFailed())
	annotate(obj.Annotations, snapshotsAnnotation, w.Snapshots[r.Name], len(w.Snapshots[r.Name]) > 0)
	annotate(obj.Annotations, decisionsAnnotation, decisions[max(0, len(decisions)-maxDecisions):], len(decisions) > 0)
	return obj
}

// annotate stores a value as JSON if it is present, and otherwise removes the annotation.
func annotate[T any](annotations map[string]string, key string, value T, present bool) {
	delete(annotations, key)
	if present {
		encoded, _ := json.Marshal(value) // Each of the stored types encodes.
		annotations[key] = string(encoded)
	}
}

// sortedJSON encodes with sorted keys, as the API server does when it applies a patch. It compares the
// immutable data byte for byte, and would otherwise refuse a backup tool's patch of the labels.
func sortedJSON[T any](content T) ([]byte, error) {
	data, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	var generic any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &generic); err != nil {
		return nil, err
	}
	return json.Marshal(generic)
}
