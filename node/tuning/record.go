package tuning

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/task"
	"github.com/hubward/hubward/node/tuning/kernel"
)

const bootIDFile = tuned.SysctlDir + "kernel/random/boot_id"

// record is what the task keeps on the node: the last good tuning, which a
// faulty entry does not replace, and how to undo it.
type record struct {
	// BootID is the boot for which Kernel is valid.
	BootID string       `json:"bootID"`
	Kernel kernel.State `json:"ledger,omitempty"`

	// Sysctls are by entry.
	Sysctls map[string][]tuned.Setting `json:"sysctls,omitempty"`
	Profile *profile                   `json:"profile,omitempty"`

	// TuneDOwners are the entries for which TuneD has changed the node.
	TuneDOwners []string `json:"handedOffBy,omitempty"`

	// BootSettings and HugePages outlast an undo, until the node reboots or its kubelet restarts. HugePages has
	// the entries that have set pages, by their size in KiB.
	BootSettings bootSettings       `json:"bootSettings,omitempty"`
	HugePages    map[int64][]string `json:"hugePages,omitempty"`

	// A reboot clears Lost. It does not clear LostByTuneD, because TuneD also edits files on disk.
	Lost        task.Losses `json:"lost,omitzero"`
	LostByTuneD task.Losses `json:"lostByTuneD,omitzero"`
}

// profile is a resolved profile. Keeping it, and not its text, means that a new
// agent with other stock profiles leaves the node as it is.
type profile struct {
	tuned.Resolved

	Name spokev1.ProfileName `json:"name"`

	// Digest identifies the text that was resolved, in this boot.
	Digest string `json:"digest"`

	// Owners are the entries that carry the profile.
	Owners []string `json:"owners"`
}

func (rec *record) empty() bool {
	return len(rec.Kernel)+len(rec.Sysctls)+len(rec.TuneDOwners)+len(rec.BootSettings)+len(rec.HugePages)+
		len(rec.Lost.Entries)+len(rec.LostByTuneD.Entries) == 0 && rec.Profile == nil
}

// Valid reports whether a file that host.Record has decoded can be a stored record.
func (rec *record) Valid() bool {
	return !rec.empty() && !slices.Contains(slices.Collect(maps.Values(rec.Kernel)), nil)
}

func readBootID(files kernel.Files) (string, error) {
	id, err := files.Read(bootIDFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("reading %s: %w", bootIDFile, err)
	}
	return id, nil
}

// noticeReboot forgets originals that a reboot has made stale, and has the
// profile resolved again, as the hardware or the kernel may be new.
func (rec *record) noticeReboot(id string) {
	if id != rec.BootID {
		slog.Debug("The node has booted; discarding the kernel's originals", "files", len(rec.Kernel))
		rec.BootID, rec.Lost = id, task.Losses{}
		clear(rec.Kernel)
		rec.BootSettings, rec.HugePages = nil, nil
		rec.noteBootSettings(rec.bootOptions(nil))
		if rec.Profile != nil {
			rec.Profile.Digest = ""
		}
	}
}

// open reads the record once. If the node has none, it recovers what it can.
func (t *Task) open(in task.Input, files *kernel.Node, bootID string) error {
	if t.record != nil {
		return nil
	}
	if err := t.tuneD.Open(); err != nil {
		return err
	}
	rec, found, err := t.store.Load()
	if err != nil {
		return err
	}
	if !found {
		rec = *t.recoverRecord(in, bootID, t.store.Exists())
		rec.recoverLastGood(in.Entries, files)
	}
	if rec.Kernel == nil {
		rec.Kernel = kernel.State{}
	}
	t.record = &rec
	return nil
}

func (t *Task) save() error {
	if t.record.empty() {
		return t.store.Save(record{})
	}
	return t.store.Save(*t.record)
}
