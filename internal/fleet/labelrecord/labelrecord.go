// Package labelrecord stores what the brake knows of a Spoke's labels. The record is an
// annotation of the Spoke, so it changes atomically with the labels, outlasts a change of
// leader, and is in every backup.
package labelrecord

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// Record is what the brake knows of one Spoke's labels.
type Record struct {
	// Checked are the labels that the leader last saw. Policies go by them, unless they are Held.
	Checked labels.Set

	// Held has the policies that go by earlier labels, and Passed those that a recent change
	// was allowed to withdraw or alter. Both are by the ID of the policy's key.
	Held, Passed Changes
}

// Changes are by policy.
type Changes map[names.Digest]Change

// Change is a change of labels that matters to a policy.
type Change struct {
	// From are the labels before it.
	From labels.Set `json:"from"`

	// At is when the leader saw it, in milliseconds since 1970.
	At int64 `json:"at"`
}

// stored is the annotation's JSON, which is a stored format.
type stored struct {
	Labels labels.Set `json:"labels"`
	Held   []group    `json:"held,omitempty"`
	Passed []group    `json:"passed,omitempty"`
}

// group has the policies that share a change.
type group struct {
	Change

	Policies []string `json:"policies"`
}

// Of returns a Spoke's record. ok is false if it has none that can be read.
func Of(spoke *hubv1.Spoke) (_ Record, ok bool) {
	var s stored
	if json.Unmarshal([]byte(spoke.Annotations[hubv1.CheckedLabelsAnnotation]), &s) != nil {
		return Record{}, false
	}
	return Record{Checked: s.Labels, Held: ungroup(s.Held), Passed: ungroup(s.Passed)}, true
}

// Set stores the record in a Spoke's annotation. Equal records give equal text.
func (r Record) Set(spoke *hubv1.Spoke) {
	data, _ := json.Marshal(stored{labels.Merge(nil, r.Checked), r.Held.grouped(), r.Passed.grouped()}) // It has only strings and numbers.
	metav1.SetMetaDataAnnotation(&spoke.ObjectMeta, hubv1.CheckedLabelsAnnotation, string(data))
}

func (c Changes) grouped() (groups []group) {
	for _, id := range slices.Sorted(maps.Keys(c)) {
		i := slices.IndexFunc(groups, func(g group) bool { return g.At == c[id].At && maps.Equal(g.From, c[id].From) })
		if i < 0 {
			i, groups = len(groups), append(groups, group{Change: c[id]})
		}
		groups[i].Policies = append(groups[i].Policies, id.String())
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.At, b.At) })
	return groups
}

func ungroup(groups []group) Changes {
	changes := Changes{}
	for _, g := range groups {
		for _, policy := range g.Policies {
			if id, err := strconv.ParseUint(policy, 16, 64); err == nil {
				changes[names.Digest(id)] = g.Change
			}
		}
	}
	return changes
}
