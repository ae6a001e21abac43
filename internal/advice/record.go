package advice

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

const (
	// recordPrefix, and a recommender's name, is the annotation that holds a
	// Record.
	recordPrefix = "hubward.dev/adopted-"

	// PhaseLabel is RollingOut or Watching on a workload whose change may yet be
	// undone, and Pending on a Recommendation that awaits automatic adoption.
	PhaseLabel = "hubward.dev/adoption"
)

// Adoptable are the recommenders whose advice changes the workload itself.
var Adoptable = []spokev1.RecommenderName{spokev1.RecommenderResource, spokev1.RecommenderReplicas}

// Record is the last change that one recommender's advice made to an object. It is stored on the object in
// the same write as the change, so a crash cannot separate them.
type Record struct {
	spokev1.AdoptionStatus `json:",inline"`

	// Rule is set if that rule made the change automatically.
	Rule string `json:"rule,omitempty"`

	// Object is the namespace and name of the object that was changed, since a copy
	// of it has the annotation too. The first release left it out.
	Object string `json:"object,omitempty"`

	Time   metav1.Time    `json:"time"`
	Before spokev1.Values `json:"before"`
	After  spokev1.Values `json:"after"`

	// Progress is the furthest that the change's rollout has got, and ProgressTime is when.
	Progress     int64       `json:"progress,omitempty"`
	ProgressTime metav1.Time `json:"progressTime,omitzero"`
}

// RecordAnnotation returns the key under which a recommender's Record lies.
func RecordAnnotation(recommender spokev1.RecommenderName) string {
	return recordPrefix + strings.ToLower(string(recommender))
}

// RecordOf returns nil if there is no record that can be read, or it is another object's.
func RecordOf(obj metav1.Object, recommender spokev1.RecommenderName) *Record {
	record := &Record{}
	if json.Unmarshal([]byte(obj.GetAnnotations()[RecordAnnotation(recommender)]), record) != nil {
		return nil
	}
	if record.Object != "" && record.Object != identity(obj) {
		return nil
	}
	switch record.Phase {
	case spokev1.AdoptionRollingOut, spokev1.AdoptionWatching, spokev1.AdoptionAdopted, spokev1.AdoptionUndone, spokev1.AdoptionReverted:
		return record
	}
	return nil
}

func identity(obj metav1.Object) string { return obj.GetNamespace() + "/" + obj.GetName() }

// Open reports whether the change is still watched.
func (r *Record) Open() bool {
	return r != nil && (r.Phase == spokev1.AdoptionRollingOut || r.Phase == spokev1.AdoptionWatching)
}

// Ended reports whether the change was taken back, so that no automatic one may follow it.
func (r *Record) Ended() bool {
	return r != nil && (r.Phase == spokev1.AdoptionUndone || r.Phase == spokev1.AdoptionReverted)
}

// LastProgress returns when the change was made, or its rollout last got further.
func (r *Record) LastProgress() time.Time {
	if r.ProgressTime.IsZero() {
		return r.Time.Time
	}
	return r.ProgressTime.Time
}

// IsOverwritten reports whether a workload lacks a value that the change set. A revert need not restore
// Before: it may go back several steps, or leave the values that its own manifest lacks.
func (r *Record) IsOverwritten(w *Workload) bool {
	if r.After.Replicas != nil {
		return *r.After.Replicas != w.Replicas
	}
	overwritten := func(before, after, now corev1.ResourceList) bool {
		return slices.ContainsFunc(Sized, func(name corev1.ResourceName) bool {
			return !after[name].Equal(before[name]) && !after[name].Equal(now[name])
		})
	}
	for c, after := range w.paired(r.After.Containers) {
		before := containerNamed(r.Before.Containers, c.Name)
		if overwritten(before.Requests, after.Requests, c.Resources.Requests) || overwritten(before.Limits, after.Limits, c.Resources.Limits) {
			return true
		}
	}
	return false
}

// Revert notes that the change was overwritten.
func (r *Record) Revert() {
	r.Phase, r.Message = spokev1.AdoptionReverted, "somebody else has overwritten the change ("+Change(r.Before, r.After)+")"
}

// Cut reports whether the change left a container less of a resource than it had, or fewer replicas to
// share its load. An empty name stands for any container.
func (r *Record) Cut(container string, resources ...corev1.ResourceName) bool {
	if before, after := r.Before.Replicas, r.After.Replicas; before != nil && after != nil {
		return *after < *before
	}
	for _, after := range r.After.Containers {
		before := containerNamed(r.Before.Containers, after.Name)
		if (container == "" || container == after.Name) && slices.ContainsFunc(resources, func(name corev1.ResourceName) bool {
			return mayBeLess(Requests(after)[name], Requests(before)[name]) || mayBeLess(after.Limits[name], before.Limits[name])
		}) {
			return true
		}
	}
	return false
}

// mayBeLess includes a value where there was none, since the pods may have had a LimitRange's default.
func mayBeLess(after, before resource.Quantity) bool {
	return !after.IsZero() && (before.IsZero() || after.Cmp(before) < 0)
}

func containerNamed(all []spokev1.ContainerValues, name string) spokev1.ContainerValues {
	if i := slices.IndexFunc(all, func(c spokev1.ContainerValues) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return spokev1.ContainerValues{}
}

// GaveMemory reports whether the change only gave a container more memory, or
// more replicas to share its load. Undoing that would bring more kills.
func (r *Record) GaveMemory(container string) bool {
	if before, after := r.Before.Replicas, r.After.Replicas; before != nil && after != nil {
		return *after > *before
	}
	before, after := containerNamed(r.Before.Containers, container), containerNamed(r.After.Containers, container)
	if !after.Limits.Memory().IsZero() {
		return !before.Limits.Memory().IsZero() && after.Limits.Memory().Cmp(*before.Limits.Memory()) > 0
	}
	return after.Requests.Memory().Cmp(*before.Requests.Memory()) > 0
}

// isWatchedCut reports whether the change is still watched, and an OOM kill in any container would undo
// it.
func (r *Record) isWatchedCut() bool {
	gave := func(c spokev1.ContainerValues) bool { return r.GaveMemory(c.Name) }
	return r.Open() && !r.GaveMemory("") && !slices.ContainsFunc(r.After.Containers, gave)
}

// setRecord stores a record in an object's annotation, and updates its PhaseLabel.
func setRecord(obj metav1.Object, recommender spokev1.RecommenderName, record *Record) {
	record.Object = identity(obj)
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{RecordAnnotation(recommender): encode(record)}))
	all := labels.Merge(obj.GetLabels(), nil)
	delete(all, PhaseLabel)
	for _, name := range Adoptable {
		if r := RecordOf(obj, name); r.Open() && all[PhaseLabel] != string(spokev1.AdoptionRollingOut) {
			all[PhaseLabel] = string(r.Phase)
		}
	}
	obj.SetLabels(all)
}
