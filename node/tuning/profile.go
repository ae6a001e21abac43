package tuning

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/task"
	"github.com/hubward/hubward/node/tuning/driver"
	"github.com/hubward/hubward/node/tuning/kernel"
)

// choice is the profile that a node's entries ask for.
type choice struct {
	name        spokev1.ProfileName
	definitions map[string]string
	owners      []string
}

// chosenProfile collects the entries that have the profile: that of the winning rule, and those that
// provide a definition. They name different profiles only while some are held back, and then the first by
// name wins.
func chosenProfile(entries []task.Entry, r *report) choice {
	c := choice{definitions: map[string]string{}}
	for _, entry := range entries {
		if entry.Profile == nil {
			continue
		}
		if c.name != "" && c.name != entry.Profile.Name {
			r.fail([]string{entry.Name}, reasons.ProfileConflict, "the node has profile %s from Tuning %s, and takes only one", c.name, c.owners[0])
			continue
		}
		c.name, c.owners = entry.Profile.Name, append(c.owners, entry.Name)
		for _, definition := range entry.Profile.Definitions {
			c.definitions[string(definition.Name)] = definition.Data
		}
	}
	return c
}

func (c choice) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", c.name, c.definitions)))
}

// acceptProfile takes the entries' profile into the record, whole or not at all.
func (t *Task) acceptProfile(ctx context.Context, rec *record, in task.Input, files *kernel.Node, r *report) {
	if slices.ContainsFunc(in.Entries, func(e task.Entry) bool {
		return e.Hold && (e.Profile != nil || rec.Profile != nil && slices.Contains(rec.Profile.Owners, e.Name))
	}) {
		return
	}
	c := chosenProfile(in.Entries, r)
	if c.name == "" || rec.Profile != nil && rec.Profile.RunsCommands && !t.options.AllowCommands {
		rec.Profile = nil
	}
	if c.name == "" {
		return
	}

	digest := c.digest()
	if rec.Profile == nil || rec.Profile.Digest != digest {
		resolved, err := t.resolve(ctx, c, digest+rec.BootID, in.Wake)
		switch {
		case errors.Is(err, driver.ErrPending):
			r.wait(c.owners, reasons.Applying, "TuneD is evaluating the profile's functions")
		case err != nil:
			r.failWith(c.owners, reasons.TuneDFailed, err)
		case checkFiles(resolved.Settings, c.owners, files, r):
			rec.Profile = &profile{Resolved: resolved, Name: c.name, Digest: digest}
		}
	}
	if rec.Profile != nil {
		rec.Profile.Owners = c.owners
		if rec.Profile.Name != c.name {
			r.amend(c.owners, "until then the node keeps profile %s", rec.Profile.Name)
		}
		for _, note := range rec.Profile.Notes {
			r.note(c.owners, "%s", note)
		}
	}
}

// resolve works out what a profile means on this node. Within one scope, TuneD
// evaluates each function once.
func (t *Task) resolve(ctx context.Context, c choice, scope string, wake func()) (tuned.Resolved, error) {
	// A node that lacks these files matches no condition on them.
	cpuInfo, _ := t.cpuInfo()
	cmdline, _ := t.options.Root.ReadFile("/proc/cmdline")

	resolved, err := tuned.Resolve(string(c.name), tuned.Node{
		Find: func(name string) []tuned.Source { return t.find(c, name) },
		Call: func(name string, args []string) (string, error) {
			return t.tuneD.Call(ctx, driver.Function{Name: name, Args: args}, scope, wake)
		},
		ReadVariables: t.readVariables,
		CPUInfo:       string(cpuInfo),
		Uname:         uname(),
		Cmdline:       string(cmdline),
		AllowCommands: t.options.AllowCommands,
	})
	if err != nil || len(resolved.Sections) == 0 {
		return resolved, err
	}
	if err := t.tuneD.Check(); err != nil {
		names := make([]string, len(resolved.Sections))
		for i, section := range resolved.Sections {
			names[i] = "[" + section.Name + "]"
		}
		return resolved, fmt.Errorf("profile %s, %s: %w", c.name, strings.Join(names, ", "), err)
	}
	return resolved, nil
}

func (t *Task) find(c choice, name string) []tuned.Source {
	var sources []tuned.Source
	name = path.Base(name)
	if data, defined := c.definitions[name]; defined {
		sources = append(sources, tuned.Source{Data: data, Dir: path.Join("/etc/tuned", name)})
	}
	for _, dir := range t.stockDirs {
		if data, err := fs.ReadFile(os.DirFS(dir), name+"/tuned.conf"); err == nil {
			return append(sources, tuned.Source{Data: string(data), Dir: path.Join(dir, name), Stock: true})
		}
	}
	return sources
}

// readVariables prefers the node's file to the example that ships with TuneD.
func (t *Task) readVariables(name string) ([]byte, error) {
	data, err := t.options.Root.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fs.ReadFile(os.DirFS(tuned.VariablesDir), path.Base(name))
	}
	return data, err
}

func uname() string {
	var u unix.Utsname
	_ = unix.Uname(&u) // fails only for a bad pointer
	var fields []string
	for _, field := range [][]byte{u.Sysname[:], u.Nodename[:], u.Release[:], u.Version[:], u.Machine[:]} {
		fields = append(fields, unix.ByteSliceToString(field))
	}
	return strings.Join(fields, " ")
}
