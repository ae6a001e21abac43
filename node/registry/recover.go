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
	"github.com/hubward/hubward/node/registry/hostfiles"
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
	data, _ := t.root.ReadFile(name) // A file that cannot be read has no marker.
	return data
}

// recoverOriginals rebuilds the record of originals when the node has lost it. It takes each entry's
// changes from the status, or else from the last good versions. Both may be out of date, so it recovers
// only the changes that the files still have.
func (t *Task) recoverOriginals(in task.Input, view engine.View) {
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
		t.recoverChanges(in, name, listed[name])
	}
	for _, claim := range t.record.EngineClaims {
		if claim.Splice != nil && !t.editor.Has(claim.Path) {
			t.editor.Recover("", spokev1.NodeChange{Path: claim.Path, Value: claim.Splice.New, Original: &claim.Splice.Old})
		}
	}

	for _, name := range in.Unlisted() {
		if _, ok := listed[name]; ok {
			continue
		}
		var found []spokev1.NodeChange
		for _, file := range view.Candidates() {
			if !t.editor.Has(file) {
				found = append(found, spokev1.NodeChange{Path: file})
			}
		}
		t.recoverChanges(in, name, found)
		t.record.Unlisted = append(t.record.Unlisted, name)
		t.record.Lost.Add(in, name, "the runtime's settings from before this RegistryConfig")
	}
}

// recoverVersions uses the current files as the last good version of each owner that has none. The files
// then stay until a new version is admitted, and the owner is reported until they are undone.
func (t *Task) recoverVersions() {
	for _, name := range t.editor.Owners() {
		if _, ok := t.record.Versions[name]; ok {
			continue
		}
		if claims := t.editor.Claims(name); name != "" {
			t.record.Versions[name] = versionOf(claims)
		} else if len(t.record.EngineClaims) == 0 {
			t.record.EngineClaims = slices.DeleteFunc(claims, func(c hostfiles.Claim) bool { return c.Splice == nil })
		}
	}
}

// versionOf files claims under their paths, since their registries are not known.
func versionOf(claims []hostfiles.Claim) version {
	v := version{Claims: map[string][]hostfiles.Claim{}}
	for _, claim := range claims {
		v.Claims[claim.Path] = append(v.Claims[claim.Path], claim)
	}
	return v
}

// changesOf describes claims as changes whose originals are not known.
func changesOf(claims []hostfiles.Claim) (changes []spokev1.NodeChange) {
	for _, claim := range claims {
		change := spokev1.NodeChange{Path: claim.Path}
		if s := claim.Setting; s != nil {
			change.Section, change.Key, change.Member, change.Value = s.Section, s.Key, s.Member, s.Value
		}
		changes = append(changes, change)
	}
	return changes
}

// recoverChanges records an entry's changes again. They become its last good version, unless it has one.
func (t *Task) recoverChanges(in task.Input, name string, changes []spokev1.NodeChange) {
	isWhole := func(c spokev1.NodeChange) bool {
		return c.Key == "" && c.Value == "" && !strings.HasSuffix(c.Path, "/")
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c spokev1.NodeChange) bool { return isWhole(c) && !isOwn(c.Path, t.read) })
	// A login's value is not listed, so only the entry's own files, which a withdrawal
	// removes first, show that the login is still the agent's.
	if !slices.ContainsFunc(changes, isWhole) {
		changes = slices.DeleteFunc(changes, func(c spokev1.NodeChange) bool { return c.Section != "" && c.Value == "" })
	}

	var found []hostfiles.Claim
	for _, change := range changes {
		owner := name
		if change.Key == "" && change.Value != "" {
			owner = "" // Only an engine edits a piece of text.
		}
		claim, ok := t.editor.Recover(owner, change)
		switch {
		case !ok:
		case owner == "":
			t.record.EngineClaims = []hostfiles.Claim{claim}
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

// dropOwnOriginals keeps the agent from restoring a file that it wrote itself. If every record was lost,
// the Editor mistakes such a file for an original when it is claimed again.
func (rc *reconciler) dropOwnOriginals() {
	originals := rc.editor.Originals()
	read := func(name string) []byte {
		if at := slices.IndexFunc(originals, func(o hostfiles.Original) bool { return o.Path == name }); at >= 0 {
			return originals[at].Data
		}
		return nil
	}
	var suspects []string
	for _, original := range originals {
		if !isOwn(original.Path, read) {
			continue
		}
		rc.editor.DropOriginal(original.Path)
		suspects = append(suspects, original.Owners...)
		// The other files have names that only the agent gives, and replaced nothing.
		if path.Base(original.Path) == hostsName && len(original.Owners) > 0 {
			rc.record.Lost.Add(rc.in, original.Owners[0], original.Path)
		}
	}
	// Settings have no marker, so assume that the agent also wrote those that such an entry found in place.
	for _, name := range slices.Concat(suspects, rc.record.Unlisted) {
		for _, file := range rc.editor.DropPriors(name) {
			rc.record.Lost.Add(rc.in, name, file)
		}
	}
	rc.record.Unlisted = slices.DeleteFunc(rc.record.Unlisted, func(name string) bool {
		return !rc.wanted(name) || rc.record.Versions[name].Digest != ""
	})
}

// changes returns what goes into the NodeState's status.
func (rc *reconciler) changes() map[string][]spokev1.NodeChange {
	changes := rc.editor.Changes(claimsOf(rc.record.Versions))
	for name, lost := range rc.record.Lost.Entries {
		for i, change := range changes[name] {
			if slices.Contains(lost, change.Path) {
				changes[name][i].Original = nil
			}
		}
	}
	// The status lists changes by entry, so the first entry also gets the engine's changes and the folders.
	if names := slices.Sorted(maps.Keys(rc.record.Versions)); len(names) > 0 {
		changes[names[0]] = append(changes[names[0]], changes[""]...)
	}
	delete(changes, "")
	return changes
}
