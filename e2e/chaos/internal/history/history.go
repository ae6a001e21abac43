// Package history checks what a fleet did against what it was told. It knows
// nothing of how Hubward decides, and no check depends on how long a step took:
// a cluster may lag by any time, but must follow the edits in their order.
package history

import (
	"fmt"
	"slices"
	"time"
)

// Serial numbers a policy's templates, from 1. No template is written twice, and
// each puts its serial on the nodes. Zero stands for no template at all.
type Serial int

func (s Serial) String() string {
	if s == 0 {
		return "nothing"
	}
	return fmt.Sprintf("revision %d", int(s))
}

// Version is a policy after one edit.
type Version struct {
	// At is a moment before the hub was told.
	At time.Time

	// Serial is zero if the policy does not exist.
	Serial   Serial
	Clusters []string

	// Poisoned templates fail on every node.
	Poisoned bool

	// Tombstone is true of a policy that was deleted so that clusters withdraw it.
	Tombstone bool

	// Hub counts the restores so far. Restored is true of a hub's first version,
	// which is that of its backup.
	Hub      int
	Restored bool
}

// Selects reports whether the policy exists, and is placed on the cluster.
func (v Version) Selects(cluster string) bool {
	return v.Serial != 0 && slices.Contains(v.Clusters, cluster)
}

func (v Version) withdraws(cluster string) bool {
	return v.Tombstone || (v.Serial != 0 && !v.Selects(cluster))
}

// Place is where a policy can be seen: an object on a cluster, or a node's file.
type Place struct{ Cluster, Name string }

// The names of the places that some checks single out.
const (
	// Object is what the policy delivers.
	Object = "object"

	// Workload is what a bundle or a Function makes in every revision.
	Workload = "workload"
)

func (p Place) String() string { return p.Cluster + " " + p.Name }

// Sighting is what a place was seen to hold.
type Sighting struct {
	// At is a moment after it got there.
	At     time.Time
	Place  Place
	Serial Serial
}

// Cursor is what the hub has said of a rollout.
type Cursor struct {
	Head, Stable Serial
	RolledBack   bool
}

// Claim is a status that called the policy Ready.
type Claim struct {
	Hub    int
	Serial Serial

	// Nodes is what they, or the workloads, held right afterwards.
	Nodes []Sighting
}

// Rewind is a restore of a cluster's etcd.
type Rewind struct {
	Cluster string

	// Copied is a moment before the copy was made, and At one before the API server came back with it.
	Copied, At time.Time
}

// Policy is all that was told and seen of one policy, each list oldest first.
type Policy struct {
	Name   string
	Staged bool

	// Versions begins with the policy's absence.
	Versions  []Version
	Sightings []Sighting
	Cursors   []Cursor
	Claims    []Claim
	Rewinds   []Rewind

	// Parts are the sightings of a bundle's objects that only some revisions have.
	Parts []Sighting

	// Picks is nil unless the policy picks among its clusters.
	Picks *Picks
}

// Rule names a promise.
type Rule string

// The rules that a history can break.
const (
	Withdrawn    Rule = "withdrawn"
	WentBack     Rule = "went-back"
	Unasked      Rule = "unasked"
	FalseComfort Rule = "false-comfort"
	Pruned       Rule = "pruned"
	BrokeFirst   Rule = "broke-first"
	Flapped      Rule = "flapped"
)

// Violation is one broken promise.
type Violation struct {
	At      time.Time
	Rule    Rule
	Message string

	// Cluster is set if the violation is a change on one.
	Cluster string `json:",omitempty"`
}

// Check returns the policy's violations.
func (p *Policy) Check() []Violation {
	return slices.Concat(p.checkSightings(), p.checkClaims(), p.checkParts(), p.checkPicks())
}

// before returns the versions that the hub may have known at a moment.
func (p *Policy) before(at time.Time) []Version {
	if i := slices.IndexFunc(p.Versions, func(v Version) bool { return v.At.After(at) }); i >= 0 {
		return p.Versions[:i]
	}
	return p.Versions
}

func (p *Policy) poisoned(serial Serial) bool {
	return slices.ContainsFunc(p.Versions, func(v Version) bool { return v.Serial == serial && v.Poisoned })
}
