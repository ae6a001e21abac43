package tuning

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/spoke/agent/host"
	"github.com/hubward/hubward/spoke/agent/tuning/kernel"
)

const bootIDFile = tuned.SysctlDir + "kernel/random/boot_id"

// record is what the task keeps on the node: the last good tuning, which a
// faulty entry does not replace, and how to undo it.
type record struct {
	// BootID is the boot for which the ledger holds.
	BootID string        `json:"bootID"`
	Ledger kernel.Ledger `json:"ledger,omitempty"`

	// Sysctls are by entry.
	Sysctls map[string][]tuned.Setting `json:"sysctls,omitempty"`
	Profile *profile                   `json:"profile,omitempty"`

	// HandedOffBy are the entries for which TuneD has changed the node.
	HandedOffBy []string `json:"handedOffBy,omitempty"`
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
	return len(rec.Ledger) == 0 && len(rec.Sysctls) == 0 && rec.Profile == nil && len(rec.HandedOffBy) == 0
}

// noticeReboot forgets originals that a reboot has made stale, and has the
// profile resolved again, as the hardware or the kernel may be new.
func (rec *record) noticeReboot(files kernel.Files) error {
	id, err := files.Read(bootIDFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s: %w", bootIDFile, err)
	}
	if id != rec.BootID {
		rec.BootID = id
		clear(rec.Ledger)
		if rec.Profile != nil {
			rec.Profile.Digest = ""
		}
	}
	return nil
}

// wants lists what the files should hold, weakest first: the profile, then the
// sysctls, with the first entry by name last.
func (rec *record) wants(files *kernel.Node, r *report) []kernel.Want {
	var wants []kernel.Want
	add := func(owners []string, settings []tuned.Setting) {
		for _, setting := range settings {
			matches, _ := files.Expand(setting.File)
			if len(matches) == 0 {
				r.note(owners, "no file matches %s", setting.File)
			}
			for _, setting.File = range matches {
				wants = append(wants, kernel.Want{Setting: setting, Owners: owners})
			}
		}
	}
	if rec.Profile != nil {
		add(rec.Profile.Owners, rec.Profile.Settings)
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(rec.Sysctls))) {
		add([]string{name}, rec.Sysctls[name])
	}
	return wants
}

// records reads the record once, and writes it only when it has changed.
type records struct {
	file    host.Record[record]
	current *record
	saved   []byte
}

func (rs *records) load() (*record, error) {
	if rs.current != nil {
		return rs.current, nil
	}
	rec, err := rs.file.Load()
	if err != nil {
		return nil, err
	}
	if rs.saved, err = rec.content(); err != nil {
		return nil, err
	}
	if rec.Ledger == nil {
		rec.Ledger = kernel.Ledger{}
	}
	rs.current = &rec
	return rs.current, nil
}

func (rs *records) save() error {
	content, err := rs.current.content()
	switch {
	case err != nil, bytes.Equal(content, rs.saved):
		return err
	case content == nil:
		err = rs.file.Delete()
	default:
		err = rs.file.Save(*rs.current)
	}
	if err == nil {
		rs.saved = content
	}
	return err
}

// content is nil for a record that is not worth keeping.
func (rec *record) content() ([]byte, error) {
	if rec.empty() {
		return nil, nil
	}
	return json.Marshal(rec)
}
