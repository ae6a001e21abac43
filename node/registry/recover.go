package registry

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/ledger"
	"github.com/hubward/hubward/node/task"
)

const hostsName = "hosts.toml"

// isOwn reports whether the agent wrote a whole file, by the marks that it leaves:
// its banner, its name, or a hosts.toml with the banner that names the file.
func isOwn(name string, read func(name string) []byte) bool {
	hasBanner := func(name string) bool { return bytes.HasPrefix(read(name), []byte(engine.Banner)) }
	dir, base := path.Split(name)
	return hasBanner(name) || strings.HasPrefix(base, engine.CertPrefix) ||
		hasBanner(dir+hostsName) && bytes.Contains(read(dir+hostsName), fmt.Appendf(nil, "%q", base))
}

func (t *Task) read(name string) []byte {
	data, _ := t.root.ReadFile(name) // A file that cannot be read bears no mark.
	return data
}

// recoverLedger rebuilds a ledger of which the node has no copy. The status says
// what each entry had changed, and where it does not, the last good versions do.
// Either may be out of date, so only what the node still bears is taken.
func (t *Task) recoverLedger(in task.Input, view engine.View) {
	listed := map[string][]spokev1.NodeChange{}
	for name, v := range t.record.Versions {
		listed[name] = changesOf(v.claims())
	}
	for _, status := range in.Reported {
		if status.Record != nil && !status.Record.Incomplete {
			listed[status.Name] = status.Record.Changes
		}
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		t.adopt(in, name, listed[name])
	}
	for _, claim := range t.record.Own {
		if claim.Splice != nil && !t.ledger.Has(claim.Path) {
			t.ledger.Adopt("", spokev1.NodeChange{Path: claim.Path, Value: claim.Splice.New, Original: &claim.Splice.Old})
		}
	}

	for _, name := range in.Unlisted() {
		if _, ok := listed[name]; ok {
			continue
		}
		var found []spokev1.NodeChange
		for _, file := range view.Candidates() {
			if !t.ledger.Has(file) {
				found = append(found, spokev1.NodeChange{Path: file})
			}
		}
		t.adopt(in, name, found)
		t.record.Unlisted = append(t.record.Unlisted, name)
		t.record.Lost.Add(in, name, "the runtime's settings from before this RegistryConfig")
	}
}

// recoverVersions gives each owner in the ledger that has no last good version the
// files as they are, so they stay while a new one is awaited, and so that the
// owner is reported until they are undone.
func (t *Task) recoverVersions() {
	for _, name := range t.ledger.Owners() {
		if _, ok := t.record.Versions[name]; ok {
			continue
		}
		if claims := t.ledger.Claims(name); name != "" {
			t.record.Versions[name] = versionOf(claims)
		} else if len(t.record.Own) == 0 {
			t.record.Own = slices.DeleteFunc(claims, func(c ledger.Claim) bool { return c.Splice == nil })
		}
	}
}

// versionOf files claims under their paths, since their registries are not known.
func versionOf(claims []ledger.Claim) version {
	v := version{Claims: map[string][]ledger.Claim{}}
	for _, claim := range claims {
		v.Claims[claim.Path] = append(v.Claims[claim.Path], claim)
	}
	return v
}

// changesOf describes claims as changes whose originals are not known.
func changesOf(claims []ledger.Claim) (changes []spokev1.NodeChange) {
	for _, claim := range claims {
		change := spokev1.NodeChange{Path: claim.Path}
		if s := claim.Setting; s != nil {
			change.Section, change.Key, change.Member, change.Value = s.Section, s.Key, s.Member, s.Value
		}
		changes = append(changes, change)
	}
	return changes
}

// adopt puts an entry's changes on record again. Unless the entry still has a last
// good version they become that, so they stay while a new one is awaited.
func (t *Task) adopt(in task.Input, name string, changes []spokev1.NodeChange) {
	isWhole := func(c spokev1.NodeChange) bool {
		return c.Key == "" && c.Value == "" && !strings.HasSuffix(c.Path, "/")
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c spokev1.NodeChange) bool { return isWhole(c) && !isOwn(c.Path, t.read) })
	// A login's value is not listed, so only the entry's own files, which a withdrawal
	// removes first, show that the login is still the agent's.
	if !slices.ContainsFunc(changes, isWhole) {
		changes = slices.DeleteFunc(changes, func(c spokev1.NodeChange) bool { return c.Section != "" && c.Value == "" })
	}

	var found []ledger.Claim
	for _, change := range changes {
		owner := name
		if change.Key == "" && change.Value != "" {
			owner = "" // Only an engine edits a piece of text.
		}
		claim, ok := t.ledger.Adopt(owner, change)
		switch {
		case !ok:
		case owner == "":
			t.record.Own = []ledger.Claim{claim}
		default:
			found = append(found, claim)
			if change.Original == nil && (change.Key != "" || path.Base(change.Path) == hostsName) {
				t.record.Lost.Add(in, name, change.Path)
			}
		}
	}
	if _, ok := t.record.Versions[name]; !ok && len(found) > 0 {
		t.record.Versions[name] = versionOf(found)
	}
}

// dropOwnOriginals keeps the agent from ever restoring what it wrote itself. The
// ledger takes a file for an original when it first claims it, so it holds the
// agent's own if an earlier ledger was lost with nothing to recover it from.
func (p *pass) dropOwnOriginals() {
	originals := p.ledger.Originals()
	read := func(name string) []byte {
		if at := slices.IndexFunc(originals, func(o ledger.Original) bool { return o.Path == name }); at >= 0 {
			return originals[at].Data
		}
		return nil
	}
	var suspects []string
	for _, original := range originals {
		if !isOwn(original.Path, read) {
			continue
		}
		p.ledger.DropOriginal(original.Path)
		suspects = append(suspects, original.Owners...)
		// The other files have names that only the agent gives, and replaced nothing.
		if path.Base(original.Path) == hostsName && len(original.Owners) > 0 {
			p.record.Lost.Add(p.in, original.Owners[0], original.Path)
		}
	}
	// A setting bears no mark. One that such an entry found in place is the agent's too.
	for _, name := range slices.Concat(suspects, p.record.Unlisted) {
		for _, file := range p.ledger.DropPriors(name) {
			p.record.Lost.Add(p.in, name, file)
		}
	}
	p.record.Unlisted = slices.DeleteFunc(p.record.Unlisted, func(name string) bool {
		return !p.wanted(name) || p.record.Versions[name].Digest != ""
	})
}

// changes returns what goes into the NodeState's status.
func (p *pass) changes() map[string][]spokev1.NodeChange {
	changes := p.ledger.Changes(claimsOf(p.record.Versions))
	for name, lost := range p.record.Lost.Entries {
		for i, change := range changes[name] {
			if slices.Contains(lost, change.Path) {
				changes[name][i].Original = nil
			}
		}
	}
	// A status has no place for the engine's own changes and the folders but an entry's.
	if names := slices.Sorted(maps.Keys(p.record.Versions)); len(names) > 0 {
		changes[names[0]] = append(changes[names[0]], changes[""]...)
	}
	delete(changes, "")
	return changes
}
