package ledger

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/hubward/hubward/node/host"
)

// Ledger is the record of one node. It is not safe for concurrent use.
type Ledger struct {
	root   host.Root
	store  *host.Record[record]
	record record

	// swept are the claimed files that have been cleared of temporary files.
	swept map[string]bool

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

// Valid tells a record from other JSON.
func (r *record) Valid() bool {
	return !slices.ContainsFunc(r.Items, func(i item) bool { return !path.IsAbs(i.Path) })
}

// Open reads the record of that name from the node. If the node has no usable
// copy of it, found is false and the ledger is empty.
func Open(root host.Root, name string) (l *Ledger, found bool, err error) {
	l = &Ledger{root: root, store: host.NewRecord[record](root, name), swept: map[string]bool{}, beforeWrite: func() {}}
	if l.record, found, err = l.store.Load(); errors.Is(err, host.ErrDamaged) {
		err = nil
	}
	return l, found, err
}

// Has reports whether a file is on record.
func (l *Ledger) Has(path string) bool { return l.find(path) >= 0 }

// Owners returns everyone for whom Holds is true.
func (l *Ledger) Owners() []string {
	all := slices.Clone(l.record.Unseen)
	for _, i := range l.record.Items {
		all = append(all, owners(i.Claims)...)
	}
	return sorted(all)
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
	l.beforeWrite()
	return l.store.Save(l.record)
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

func (e *fileError) Error() string { return e.doing + " " + e.path + ": " + host.Bare(e.err).Error() }
