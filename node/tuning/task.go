// Package tuning gives a node its sysctls and its TuneD profile. It writes
// [sysctl], [sysfs] and [vm] itself, and hands every other section to TuneD.
package tuning

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
	"github.com/hubward/hubward/node/tuning/driver"
	"github.com/hubward/hubward/node/tuning/kernel"
)

// pollInterval is how often values are read again. The kernel sends no event
// when one changes.
const pollInterval = time.Second

// Options configure a Task.
type Options struct {
	// Root is the node's file system.
	Root host.Root

	// ScratchDir is a folder of the agent's own, which need not outlive it.
	ScratchDir string

	// AllowCommands lets profiles and sysctls run programs on the node.
	AllowCommands bool
}

// Task makes a node match its Tunings.
type Task struct {
	options Options
	tuneD   *driver.TuneD
	kubelet *kubelet

	// record is nil until it has been read from store.
	record *record
	store  *host.Record[record]

	// stockDirs hold the profiles that ship with TuneD.
	stockDirs []string

	// cpuInfo reads /proc/cpuinfo once. On some kernels each read interrupts
	// every processor, and a faulty profile is resolved on every Sync.
	cpuInfo func() ([]byte, error)
}

// New returns a Task. It reads and starts nothing before the first Sync.
func New(options Options) *Task {
	return &Task{
		options:   options,
		store:     host.NewRecord[record](options.Root, "tuning.json"),
		tuneD:     driver.New(options.Root, options.ScratchDir),
		kubelet:   &kubelet{root: options.Root},
		stockDirs: []string{"/usr/lib/tuned/profiles", "/usr/lib/tuned"},
		cpuInfo:   sync.OnceValues(func() ([]byte, error) { return options.Root.ReadFile("/proc/cpuinfo") }),
	}
}

// Sync implements task.Task.
func (t *Task) Sync(ctx context.Context, in task.Input) task.Outcome {
	files := kernel.Open(t.options.Root)
	defer files.Close()
	r := newReport(in.Entries)
	if err := t.sync(ctx, in, files, r); err != nil {
		r.fail(in.Names(), reasons.RecordFailed, "%v; the agent changes nothing that it could not undo", err)
	}
	if t.record != nil {
		r.addLosses(t.record)
	}
	outcome := r.outcome()
	if t.record != nil {
		outcome.Changes, outcome.BootID = t.changes(t.record, files), t.record.BootID
	}
	if len(in.Entries) > 0 || len(outcome.Results) > 0 {
		outcome.After = pollInterval
	}
	return outcome
}

func (t *Task) sync(ctx context.Context, in task.Input, files *kernel.Node, r *report) error {
	bootID, err := readBootID(files)
	if err != nil {
		return err
	}
	if err := t.open(in, files, bootID); err != nil {
		return err
	}
	rec := t.record
	rec.noticeReboot(bootID)
	rec.Lost.ForgetAccepted(in)
	rec.LostByTuneD.ForgetAccepted(in)

	t.acceptSysctls(rec, in.Entries, files, r)
	t.acceptProfile(ctx, rec, in, files, r)

	asked := t.kubelet.admit(rec.wants(files, r), files, r)
	wants := kernel.Merge(files, asked)
	r.addOverridden(files, asked, wants)
	applied, err := rec.Kernel.Apply(files, wants, t.isHarmful, t.save)
	if err != nil {
		return err
	}
	r.addApplied(wants, applied, readHostSysctls(t.options.Root))

	// The record must name the profile's owners, and what TuneD may be about to withdraw, before TuneD changes anything.
	rec.noteBootSettings(slices.DeleteFunc(rec.bootArguments(t.options.Root), func(argument string) bool { return rec.BootSettings[argument] != nil }))
	if err := t.save(); err != nil {
		return err
	}
	err = t.syncTuneD(ctx, rec, in, r)
	rec.checkBootSettings(t.options.Root, r)
	rec.checkHugePages(wants, in.Node.HugePages, files, r)
	return errors.Join(err, t.save())
}

// isHarmful keeps an original from coming back if that would stop the node's pods or its kubelet.
func (t *Task) isHarmful(file, from, to string) bool {
	return cutsPodsOff(t.options.Root, file, from, to) || t.kubelet.needs(tuned.Identity(file), from)
}

// syncTuneD has TuneD apply the profile's other sections, and undo earlier ones.
func (t *Task) syncTuneD(ctx context.Context, rec *record, in task.Input, r *report) error {
	request := driver.Request{BootID: rec.BootID}
	if rec.Profile != nil && len(rec.Profile.Sections) > 0 {
		request.Sections, rec.TuneDOwners = rec.Profile.Sections, rec.Profile.Owners
	}
	if len(rec.TuneDOwners) == 0 {
		return nil
	}
	if err := t.tuneD.ShareOriginals(rec.Kernel.Originals()); err != nil {
		return err
	}
	status := t.tuneD.Sync(ctx, request, in.Wake)
	r.addTuneD(rec.TuneDOwners, status)
	if !status.Busy && status.Err == nil {
		rec.noteBootSettings(append(rec.bootArguments(t.options.Root), rec.bootOptions(status.Findings)...))
	}
	if status.StateLost {
		for _, owner := range rec.TuneDOwners {
			rec.LostByTuneD.Add(in, owner, "what TuneD changed")
		}
	}
	for file, value := range status.Originals {
		rec.Kernel.SetOriginal(file, value, rec.TuneDOwners[0])
		in.Wake() // The agent may have stopped setting the file in the meantime.
	}
	if len(request.Sections) > 0 || !status.Undone() {
		return nil
	}
	if err := t.tuneD.ShareOriginals(nil); err != nil {
		return err
	}
	rec.TuneDOwners = nil
	return nil
}
