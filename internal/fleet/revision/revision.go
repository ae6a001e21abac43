// Package revision stores policies' revisions as ControllerRevisions in the hub's namespace. They have
// no owner reference, because a restore changes the owner's UID, and a revision that failed before a
// backup must still be known after it.
package revision

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/source"
)

// These are a stored format.
const (
	// policyKey is a label with the ID of the policy's key, and an annotation
	// with the key itself.
	policyKey = "hubward.dev/policy"

	nameLabel = "hubward.dev/revision"

	// outcomeLabel is Complete, Halted or RolledBack.
	outcomeLabel = "hubward.dev/outcome"

	// failureAnnotation holds a failure, as JSON.
	failureAnnotation = "hubward.dev/failure"

	// pinsAnnotation holds a bundle policy's source.Pins, as JSON.
	pinsAnnotation = "hubward.dev/sources"
)

type failure struct {
	Stage string `json:"stage,omitempty"`
	hubv1.Problem

	// RollingBack is stored with the outcome Halted until the clusters have rolled back. It is not an
	// outcome of its own, because during an upgrade an older replica would not know that, and would
	// deliver the revision.
	RollingBack bool `json:"rollingBack,omitempty"`
}

// Stored is a revision as the API server has it.
type Stored struct {
	rollout.Revision

	Key     kinds.Key
	Content render.Content
	Pins    source.Pins
	Object  *appsv1.ControllerRevision
}

// Selector selects every policy's revisions.
func Selector() labels.Selector {
	exists, _ := labels.NewRequirement(policyKey, selection.Exists, nil) // The key is valid.
	return labels.NewSelector().Add(*exists)
}

// Cache is how the hub's cache must restrict ControllerRevisions.
func Cache(namespace string) cache.ByObject {
	return cache.ByObject{Namespaces: map[string]cache.Config{namespace: {LabelSelector: Selector()}}}
}

// Decode reads a ControllerRevision, if it is a policy's. Content that cannot be
// read is left empty, and fails the clusters that would get it.
func Decode(obj *appsv1.ControllerRevision) (_ Stored, ok bool) {
	key, ok := kinds.ParseKey(obj.Annotations[policyKey])
	s := Stored{Key: key, Object: obj, Revision: rollout.Revision{
		Name: obj.Labels[nameLabel], Number: obj.Revision, Outcome: hubv1.RolloutPhase(obj.Labels[outcomeLabel]),
	}}
	var f failure
	_ = json.Unmarshal([]byte(obj.Annotations[failureAnnotation]), &f)
	_ = json.Unmarshal(obj.Data.Raw, &s.Content)
	_ = json.Unmarshal([]byte(obj.Annotations[pinsAnnotation]), &s.Pins)
	s.Stage, s.Failure = f.Stage, f.Problem
	if f.RollingBack && s.Outcome == hubv1.RolloutHalted {
		s.Outcome = hubv1.RolloutRollingBack
	}
	return s, ok && obj.Name == objectName(key, s.Name) && obj.Labels[policyKey] == key.ID().String()
}

// HistoryOf returns what the rollout needs of some revisions.
func HistoryOf(stored []Stored) rollout.History {
	var history rollout.History
	for _, s := range stored {
		history = append(history, s.Revision)
	}
	history.Sort()
	return history
}

// List returns one policy's revisions.
func List(ctx context.Context, reader client.Reader, namespace string, key kinds.Key) ([]Stored, error) {
	var list appsv1.ControllerRevisionList
	if err := reader.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{policyKey: key.ID().String()}); err != nil {
		return nil, fmt.Errorf("listing the revisions for %s in %s: %w", key, namespace, err)
	}
	var all []Stored
	for i := range list.Items {
		if s, ok := Decode(&list.Items[i]); ok {
			all = append(all, s)
		}
	}
	return all, nil
}

// SetPin records the outcome of a fetch in a revision. It never changes a digest.
func SetPin(ctx context.Context, c client.Writer, s Stored, id string, pin source.Pin) error {
	if was := s.Pins[id]; was == pin || (was.Digest != "" && was.Digest != pin.Digest) {
		return nil
	}
	pins := source.Pins{}
	maps.Copy(pins, s.Pins)
	pins[id] = pin
	encoded, _ := json.Marshal(pins) // Each of its fields encodes.
	obj := s.Object.DeepCopy()
	obj.Annotations[pinsAnnotation] = string(encoded)
	if err := c.Update(ctx, obj); err != nil {
		return fmt.Errorf("pinning a source in the revision %s for %s: %w", s.Name, s.Key, err)
	}
	return nil
}

// Delete deletes these revisions by UID, so it spares a newer one of the same name.
func Delete(ctx context.Context, c client.Writer, revisions ...Stored) error {
	for _, s := range revisions {
		if err := c.Delete(ctx, s.Object.DeepCopy(), client.Preconditions{UID: &s.Object.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the revision %s for %s: %w", s.Name, s.Key, err)
		}
	}
	return nil
}

// Save creates, updates and deletes ControllerRevisions, oldest first, until they match history. Only
// the spec's revision can be new, and head is its content.
func Save(ctx context.Context, c client.Writer, namespace string, key kinds.Key, stored []Stored, history rollout.History, head render.Content) error {
	left := map[string]Stored{}
	for _, s := range stored {
		left[s.Name] = s
	}
	for _, r := range history {
		was, exists := left[r.Name]
		delete(left, r.Name)
		var err error
		if !exists {
			err = create(ctx, c, metav1.ObjectMeta{Namespace: namespace, Name: objectName(key, r.Name)}, key, r, head)
		} else if was.Revision != r {
			err = c.Update(ctx, withOutcome(was.Object.DeepCopy(), r))
		}
		if err != nil {
			return fmt.Errorf("saving the revision %s for %s: %w", r.Name, key, err)
		}
	}
	for _, s := range left {
		if err := Delete(ctx, c, s); err != nil {
			return err
		}
	}
	return nil
}

func create(ctx context.Context, c client.Writer, meta metav1.ObjectMeta, key kinds.Key, r rollout.Revision, content render.Content) error {
	data, err := sortedJSON(content)
	if err != nil {
		return err
	}
	meta.Labels = map[string]string{policyKey: key.ID().String(), nameLabel: r.Name}
	meta.Annotations = map[string]string{policyKey: key.String()}
	return c.Create(ctx, withOutcome(&appsv1.ControllerRevision{ObjectMeta: meta, Data: runtime.RawExtension{Raw: data}}, r))
}

// sortedJSON encodes with sorted keys, as the API server does when it applies a patch. It compares the
// immutable data byte for byte, and would otherwise refuse a backup tool's patch of the labels.
func sortedJSON(content render.Content) ([]byte, error) {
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

func withOutcome(obj *appsv1.ControllerRevision, r rollout.Revision) *appsv1.ControllerRevision {
	obj.Revision = r.Number
	delete(obj.Labels, outcomeLabel)
	delete(obj.Annotations, failureAnnotation)
	rollingBack := r.Outcome == hubv1.RolloutRollingBack
	if rollingBack {
		obj.Labels[outcomeLabel] = string(hubv1.RolloutHalted)
	} else if r.Outcome != "" {
		obj.Labels[outcomeLabel] = string(r.Outcome)
	}
	if r.Outcome.HasFailed() {
		encoded, _ := json.Marshal(failure{r.Stage, r.Failure, rollingBack}) // Each of its fields encodes.
		obj.Annotations[failureAnnotation] = string(encoded)
	}
	return obj
}

func objectName(key kinds.Key, revision string) string {
	return names.Child(key.Kind, key.Namespace, key.Name, revision)
}
