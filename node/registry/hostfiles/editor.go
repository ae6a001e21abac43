package hostfiles

import (
	"bytes"
	"maps"
	"path"
	"slices"

	"github.com/hubward/hubward/node/host"
)

// Editor changes one node's files, and records their originals. It is not safe for concurrent use.
type Editor struct {
	root   host.Root
	store  *host.Record[record]
	record record

	// cleaned are the claimed files whose leftover temporary files have been removed.
	cleaned map[string]bool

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

	// AwaitingReload are the owners of changes that await a reload.
	AwaitingReload []string `json:"unseen,omitempty"`
}

// Valid reports whether a file that host.Record has decoded can be a stored record.
func (r *record) Valid() bool {
	return !slices.ContainsFunc(r.Items, func(i item) bool { return !path.IsAbs(i.Path) })
}

// Open reads the named record from the node. If there is no usable copy, found is false and the record is
// empty.
func Open(root host.Root, name string) (ed *Editor, found bool, err error) {
	ed = &Editor{root: root, store: host.NewRecord[record](root, name), cleaned: map[string]bool{}, beforeWrite: func() {}}
	ed.record, found, err = ed.store.Load()
	return ed, found, err
}

// Has reports whether a file is on record.
func (ed *Editor) Has(path string) bool { return ed.find(path) >= 0 }

// Owners returns the owners that have a change in a file, or a change that awaits a reload.
func (ed *Editor) Owners() []string {
	all := slices.Clone(ed.record.AwaitingReload)
	for _, i := range ed.record.Items {
		all = append(all, owners(i.Claims)...)
	}
	return sorted(all)
}

// HasChanges reports whether owner is one of the Owners.
func (ed *Editor) HasChanges(owner string) bool {
	return slices.Contains(ed.Owners(), owner)
}

// AwaitingReload returns the owners of the changes that await a reload, and a number
// that grows with each such change.
func (ed *Editor) AwaitingReload() (owners []string, generation int) {
	return slices.Clone(ed.record.AwaitingReload), ed.generation
}

// MarkReloaded records that the runtime has loaded every change.
func (ed *Editor) MarkReloaded() error {
	ed.record.AwaitingReload = nil
	return ed.save()
}

// Release gives up those whole files that another manager has since replaced, so
// that they are not restored over its work.
func (ed *Editor) Release(claims []Claim) {
	for _, claim := range claims {
		if now, err := ed.root.ReadFile(claim.Path); err == nil && claim.Data != nil && !bytes.Equal(now, claim.Data) {
			ed.forget(claim.Path)
		}
	}
}

func (ed *Editor) find(path string) int {
	return slices.IndexFunc(ed.record.Items, func(i item) bool { return i.Path == path })
}

func (ed *Editor) put(i item) {
	if at := ed.find(i.Path); at >= 0 {
		ed.record.Items[at] = i
	} else {
		ed.record.Items = append(ed.record.Items, i)
	}
}

func (ed *Editor) forget(path string) {
	ed.record.Items = slices.DeleteFunc(ed.record.Items, func(i item) bool { return i.Path == path })
}

func (ed *Editor) save() error {
	ed.beforeWrite()
	return ed.store.Save(ed.record)
}

func owners(sets ...map[string][]string) []string {
	var all []string
	for _, set := range sets {
		all = slices.AppendSeq(all, maps.Keys(set))
	}
	return sorted(all)
}

func sorted(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
