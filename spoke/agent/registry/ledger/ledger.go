package ledger

import (
	"bytes"
	"maps"
	"slices"

	"github.com/hubward/hubward/spoke/agent/host"
)

// Ledger is the record of one node. It is not safe for concurrent use.
type Ledger struct {
	root   host.Root
	store  host.Record[record]
	record record
	saved  string

	// generation counts the changes that need a reload, since Open.
	generation int

	// beforeWrite runs before each change to the node. Tests stop there.
	beforeWrite func()
}

type record struct {
	// Items are in the order in which their files were first written.
	Items []item `json:"items,omitempty"`

	// Folders are those that were made for the files.
	Folders []string `json:"folders,omitempty"`

	// Unseen are the owners of changes that await a reload.
	Unseen []string `json:"unseen,omitempty"`
}

// Open reads the record of that name from the node.
func Open(root host.Root, name string) (*Ledger, error) {
	l := &Ledger{root: root, store: host.Record[record]{Root: root, Name: name}, beforeWrite: func() {}}
	var err error
	l.record, err = l.store.Load()
	l.saved = Digest(l.record)
	return l, err
}

// Holds reports whether a file still bears a change for owner, or the runtime
// has yet to see that it does not.
func (l *Ledger) Holds(owner string) bool {
	return slices.Contains(l.record.Unseen, owner) ||
		slices.ContainsFunc(l.record.Items, func(i item) bool { _, ok := i.Claims[owner]; return ok })
}

// Unseen returns the owners of the changes that await a reload, and a number
// that grows with each such change.
func (l *Ledger) Unseen() (owners []string, generation int) {
	return slices.Clone(l.record.Unseen), l.generation
}

// Seen notes that the runtime has every change.
func (l *Ledger) Seen() error {
	l.record.Unseen = nil
	return l.save()
}

// Cede gives up those whole files that another manager has since replaced, so
// that they are not restored over its work.
func (l *Ledger) Cede(claims []Claim) {
	for _, claim := range claims {
		if now, err := l.root.ReadFile(claim.Path); err == nil && claim.Data != nil && !bytes.Equal(now, claim.Data) {
			l.forget(claim.Path)
		}
	}
}

func (l *Ledger) find(path string) int {
	return slices.IndexFunc(l.record.Items, func(i item) bool { return i.Path == path })
}

func (l *Ledger) put(i item) {
	if at := l.find(i.Path); at >= 0 {
		l.record.Items[at] = i
	} else {
		l.record.Items = append(l.record.Items, i)
	}
}

func (l *Ledger) forget(path string) {
	l.record.Items = slices.DeleteFunc(l.record.Items, func(i item) bool { return i.Path == path })
}

func (l *Ledger) save() error {
	digest, empty := Digest(l.record), len(l.record.Items)+len(l.record.Folders)+len(l.record.Unseen) == 0
	// If it was deleted by hand, the next agent would take these files for originals.
	if digest == l.saved && (empty || l.store.Exists()) {
		return nil
	}
	l.beforeWrite()
	var err error
	if empty {
		err = l.store.Delete()
	} else {
		err = l.store.Save(l.record)
	}
	if err != nil {
		return &fileError{"writing the record in", host.StateDir, err}
	}
	l.saved = digest
	return nil
}

func owners(sets ...map[string][]string) []string {
	var all []string
	for _, set := range sets {
		all = slices.AppendSeq(all, maps.Keys(set))
	}
	return sorted(all)
}

func sorted(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

type fileError struct {
	doing, path string
	err         error
}

func (e *fileError) Error() string { return e.doing + " " + e.path + ": " + Bare(e.err).Error() }
