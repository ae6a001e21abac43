// Package revision stores policies' revisions as ControllerRevisions in the hub's namespace. They have
// no owner reference, because a restore changes the owner's UID, and a revision that failed before a
// backup must still be known after it.
package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

	// specAnnotation is Stored.Spec, if that is not the revision's own name.
	specAnnotation = "hubward.dev/spec"

	// snapshotsAnnotation and decisionsAnnotation hold those fields of Stored, as JSON.
	snapshotsAnnotation = "hubward.dev/snapshots"
	decisionsAnnotation = "hubward.dev/decisions"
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

	// Spec is the name that render.ContentOf gives the content. Revisions that share it
	// differ only in their Snapshots.
	Spec      string
	Snapshots render.Snapshots

	// Decisions are what people have decided while it was the latest revision, oldest first.
	Decisions []Decision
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
	_ = json.Unmarshal([]byte(obj.Annotations[snapshotsAnnotation]), &s.Snapshots)
	_ = json.Unmarshal([]byte(obj.Annotations[decisionsAnnotation]), &s.Decisions)
	s.Spec = cmp.Or(obj.Annotations[specAnnotation], s.Name)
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

// SnapshotsOf returns the snapshots of the revisions that have any.
func SnapshotsOf(revisions []Stored) map[string]render.Snapshots {
	all := map[string]render.Snapshots{}
	for _, stored := range revisions {
		if len(stored.Snapshots) > 0 {
			all[stored.Name] = stored.Snapshots
		}
	}
	return all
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
	obj := s.Object.DeepCopy()
	annotate(obj.Annotations, pinsAnnotation, pins, true)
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

func objectName(key kinds.Key, revision string) string {
	return names.Child(key.Kind, key.Namespace, key.Name, revision)
}
