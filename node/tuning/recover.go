package tuning

import (
	"cmp"
	"maps"
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/task"
	"github.com/hubward/hubward/node/tuning/driver"
	"github.com/hubward/hubward/node/tuning/kernel"
)

// tuneDChange represents all of TuneD's changes in a status. They are not listed, because their originals
// include whole files, which may be secret.
const tuneDChange = driver.StateDir + "/"

// changes returns the part of the record that goes into the NodeState's status.
func (t *Task) changes(rec *record, files *kernel.Node) map[string][]spokev1.NodeChange {
	changes := map[string][]spokev1.NodeChange{}
	for _, file := range slices.Sorted(maps.Keys(rec.Kernel)) {
		entry := rec.Kernel[file]
		change := spokev1.NodeChange{Path: file}
		if rec.Lost.Entries[entry.Owner] == nil && files.IsPublic(file) {
			change.Value, change.Original = entry.Observed, new(entry.Original)
		}
		changes[entry.Owner] = append(changes[entry.Owner], change)
	}
	if t.tuneD.HasApplied() {
		for _, owner := range rec.TuneDOwners {
			changes[owner] = append(changes[owner], spokev1.NodeChange{Path: tuneDChange})
		}
	}
	return changes
}

// recoverRecord rebuilds the record of a node that has none from the status.
// damaged says that the node had one, whatever the status says.
func (t *Task) recoverRecord(in task.Input, bootID string, damaged bool) *record {
	rec := &record{BootID: bootID, Kernel: kernel.State{}}
	unlisted := in.Unlisted()
	if damaged {
		unlisted = in.Names()
	}
	for _, status := range in.Reported {
		if status.Record == nil {
			continue
		}
		sameBoot := status.Record.BootID == bootID || status.Record.BootID == ""
		if !sameBoot || !status.Record.Incomplete {
			unlisted = slices.DeleteFunc(unlisted, func(name string) bool { return name == status.Name })
		}
		for _, change := range status.Record.Changes {
			switch {
			case change.Path == tuneDChange:
				rec.TuneDOwners = append(rec.TuneDOwners, status.Name)
				t.tuneD.ExpectState()
			case !sameBoot: // The reboot has put the original back.
			case change.Original == nil:
				rec.Lost.Add(in, status.Name, tuned.Name(change.Path))
			default:
				rec.Kernel[change.Path] = &kernel.FileState{Owner: status.Name, Original: *change.Original, Touched: change.Value != *change.Original}
			}
		}
	}
	for _, name := range unlisted {
		if !slices.ContainsFunc(in.Entries, func(e task.Entry) bool { return e.Name == name && len(e.Sysctls) == 0 && e.Profile == nil }) {
			rec.Lost.Add(in, name, "the values that this Tuning changed")
		}
	}
	if len(rec.TuneDOwners) == 0 && t.tuneD.HasState() {
		rec.TuneDOwners = in.Names()
	}
	return rec
}

// recoverLastGood takes what each entry's files hold now for its last good version. Otherwise an entry
// that is faulty or held would have them undone.
func (rec *record) recoverLastGood(entries []task.Entry, files *kernel.Node) {
	held := map[string][]tuned.Setting{}
	for _, file := range slices.Sorted(maps.Keys(rec.Kernel)) {
		if value, err := files.Read(file); err == nil {
			owner := rec.Kernel[file].Owner
			held[owner] = append(held[owner], tuned.Setting{File: file, Operator: tuned.Exactly, Value: value})
		}
	}
	rec.Sysctls = held
	for _, entry := range entries {
		if entry.Profile != nil && len(held[entry.Name]) > 0 {
			rec.Profile = cmp.Or(rec.Profile, &profile{Name: entry.Profile.Name})
			rec.Profile.Settings, rec.Profile.Owners = append(rec.Profile.Settings, held[entry.Name]...), append(rec.Profile.Owners, entry.Name)
		}
	}
}

// addLosses fails the entries whose originals are lost.
func (r *report) addLosses(rec *record) {
	add := func(losses task.Losses, fix string) {
		for name := range losses.Entries {
			result := losses.Result(name, fix)
			r.add([]string{name}, result.State, result.Reason, result.Message)
		}
	}
	add(rec.Lost, "reboot the node to get the originals back; or else set them by hand once the Tuning is gone")
	add(rec.LostByTuneD, "once the Tuning is gone, take TuneD's lines out of the node's boot files and reboot")
}
