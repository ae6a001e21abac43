// Package driver runs the TuneD of the agent's image on the node.
//
// TuneD's daemon keeps original values in memory and rolls back when it ends, so it cannot outlive a pod.
// This package therefore runs TuneD's plugins in a small Python program, the driver, which stores their
// originals on the node and takes over from an earlier driver without writing anything.
package driver

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/host"
)

const (
	python = "/usr/bin/python3"
	daemon = "/usr/sbin/tuned"

	procSuperMagic = 0x9fa0
)

// TuneD controls the driver. Its methods never wait for the driver, and only one goroutine may call them.
// Their wake argument is called when there is a new result.
type TuneD struct {
	root    host.Root
	scratch string

	originals *host.Record[map[string]string]
	results   *host.Record[result]

	// mutex guards what background goroutines report to calls and sessions.
	mutex sync.Mutex

	scope   string
	calls   map[string]*call
	session *session
	events  Events

	// result is empty from a change of request until its driver has answered.
	result result

	// expectState is true while the driver's record must be on the node.
	expectState bool
}

// New returns the TuneD for a node. It uses scratch for files of its own.
func New(root host.Root, scratch string) *TuneD {
	return &TuneD{
		root: root, scratch: filepath.Join(scratch, "tuned"),
		originals: host.NewRecord[map[string]string](root, "tuned/held.json"), results: host.NewRecord[result](root, "tuned.json"),
	}
}

// Open takes over from an earlier agent, and removes the temporary files that it
// left if it was killed. It comes before every other method.
func (t *TuneD) Open() error {
	// The agent can rebuild both records, so it ignores an error in loading them.
	t.result, t.expectState, _ = t.results.Load()
	originals, _, _ := t.originals.Load()
	errs := []error{t.results.Save(t.result), t.originals.Save(originals), os.RemoveAll(t.scratch)}
	for _, dir := range []string{StateDir, backupDir} {
		name := path.Join(dir, stateName+".new")
		if resolved, err := t.root.Path(name); err == nil && t.root.Exists(name) {
			errs = append(errs, os.Remove(resolved))
		}
	}
	return cmp.Or(errs...)
}

// ShareOriginals tells TuneD which files the agent sets itself, and their originals. TuneD then
// reads and writes those originals instead of the files, and reports its writes in Status.Originals.
func (t *TuneD) ShareOriginals(originals map[string]string) error { return t.originals.Save(originals) }

// HasState reports whether the node has a driver's record.
func (t *TuneD) HasState() bool {
	return t.root.Exists(path.Join(StateDir, stateName)) || t.root.Exists(path.Join(backupDir, stateName))
}

// HasApplied reports whether TuneD has changed the node and is not undoing that.
func (t *TuneD) HasApplied() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.result.Request != "" || t.session == nil && t.expectState
}

// ExpectState tells TuneD that it has changed the node, so that it reports a
// missing record in Status.StateLost.
func (t *TuneD) ExpectState() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.expectState = true
}

// Check returns a *tuned.Error if TuneD cannot run.
//
// TuneD reaches devices, modules and processes through system calls, which no
// folder confines. So it runs only for a root that is a running system, with a
// procfs of its own at proc, and never for a folder that stands in for one.
func (t *TuneD) Check() error {
	for _, program := range []string{python, daemon} {
		if _, err := os.Stat(program); err != nil {
			return tuned.Errorf(reasons.TuneDUnavailable, "this needs TuneD, but the agent lacks %s: use Hubward's node image, or keep to [sysctl], [sysfs] and [vm]", program)
		}
	}
	var stat unix.Statfs_t
	proc, err := t.root.Path("/proc")
	if err != nil || unix.Statfs(proc, &stat) != nil || stat.Type != procSuperMagic {
		return tuned.Errorf(reasons.TuneDUnavailable, "this needs TuneD, which runs only on a real node, and the agent's root has no procfs at /proc: keep to [sysctl], [sysfs] and [vm], and give the other sections of included profiles enabled=false")
	}
	return nil
}
