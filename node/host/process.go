package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// tick is the unit of times in /proc, on every architecture that runs a kubelet.
const tick = 10 * time.Millisecond

// Process is a process of the node itself, not of one of its containers.
type Process struct {
	// ID is the same for as long as the process lives, and is never reused.
	ID      string
	Args    []string
	Started time.Time

	root Root
	pid  int
}

// Processes returns the node's live processes of that name, oldest first.
func (r Root) Processes(name string) []Process {
	return slices.DeleteFunc(r.allProcesses(name), func(p Process) bool { return !p.sharesRoot() })
}

// ConfinedSnaps returns the snaps that run a process of that name with a root folder of their own.
func (r Root) ConfinedSnaps(name string) (snaps []string) {
	for _, p := range r.allProcesses(name) {
		// snapd names a daemon's unit snap.SNAP.APP.service.
		if parts := strings.Split(p.Service(), "."); len(parts) > 2 && parts[0] == "snap" && !p.sharesRoot() {
			snaps = append(snaps, parts[1])
		}
	}
	return snaps
}

func (r Root) allProcesses(name string) []Process {
	// A root with no /proc runs nothing.
	entries, _ := os.ReadDir(r.proc())
	var found []Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := r.process(pid, name); ok {
				found = append(found, p)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Process) int { return a.Started.Compare(b.Started) })
	return found
}

func (r Root) process(pid int, name string) (Process, bool) {
	p := Process{root: r, pid: pid}
	// proc(5): the name is in parentheses, and the start time is 20 fields on.
	_, rest, ok := strings.Cut(p.read("stat"), " ("+name+") ")
	fields := strings.Fields(rest)
	if !ok || len(fields) < 20 || fields[0] == "Z" {
		return Process{}, false
	}
	ticks, err := strconv.ParseInt(fields[19], 10, 64)
	if err != nil {
		return Process{}, false
	}
	uptime, _, _ := strings.Cut(readText(r.proc("uptime")), " ")
	up, _ := time.ParseDuration(uptime + "s")
	p.Started = time.Now().Add(time.Duration(ticks)*tick - up)
	p.ID = fmt.Sprintf("%s/%d/%d", readText(r.proc("sys/kernel/random/boot_id")), pid, ticks)
	p.Args = strings.Split(strings.TrimRight(p.read("cmdline"), "\x00"), "\x00")
	return p, true
}

// sharesRoot tells the node's own runtime from one that runs in a pod.
func (p Process) sharesRoot() bool {
	theirs, err := os.Stat(p.root.proc(strconv.Itoa(p.pid), "root"))
	if err != nil {
		return false
	}
	ours, err := os.Stat(string(p.root))
	return err == nil && os.SameFile(theirs, ours)
}

// Service returns the systemd service that the process belongs to, or "".
func (p Process) Service() string {
	for line := range strings.Lines(p.read("cgroup")) {
		if unit := filepath.Base(strings.TrimSpace(line)); strings.HasSuffix(unit, ".service") {
			return unit
		}
	}
	return ""
}

// Flag returns each value given for the flags of those names, such as "config"
// and "c".
func (p Process) Flag(names ...string) []string {
	var values []string
	for i, arg := range p.Args {
		name, value, joined := strings.Cut(arg, "=")
		if !strings.HasPrefix(name, "-") || !slices.Contains(names, strings.TrimLeft(name, "-")) {
			continue
		}
		if joined {
			values = append(values, value)
		} else if i+1 < len(p.Args) {
			values = append(values, p.Args[i+1])
		}
	}
	return values
}

// FlagOr returns the last value given for the flags of those names, or fallback.
func (p Process) FlagOr(fallback string, names ...string) string {
	if values := p.Flag(names...); len(values) > 0 {
		return values[len(values)-1]
	}
	return fallback
}

// Getenv returns the first of those variables that the process was started with.
func (p Process) Getenv(names ...string) string {
	environment := strings.Split(p.read("environ"), "\x00")
	for _, name := range names {
		for _, pair := range environment {
			if value, ok := strings.CutPrefix(pair, name+"="); ok && value != "" {
				return value
			}
		}
	}
	return ""
}

// Signal signals the process. It refuses unless the root's /proc is the real
// one of the agent's own PID namespace, where the number means that process.
func (p Process) Signal(signal syscall.Signal) error {
	if self, _ := os.Readlink(p.root.proc("self")); self != strconv.Itoa(os.Getpid()) {
		return errors.New("the agent does not share the node's PID namespace")
	}
	process, err := os.FindProcess(p.pid)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	// The handle now pins the number; make sure that it was not reused before.
	if now, ok := p.root.process(p.pid, p.read("comm")); !ok || now.ID != p.ID {
		return os.ErrProcessDone
	}
	return process.Signal(signal)
}

func (p Process) read(name string) string { return readText(p.root.proc(strconv.Itoa(p.pid), name)) }

func (r Root) proc(names ...string) string {
	return filepath.Join(string(r), "proc", filepath.Join(names...))
}

// readText returns "" for a file that cannot be read, as that of a process
// that has just ended.
func readText(name string) string {
	data, _ := os.ReadFile(name)
	return strings.TrimSpace(string(data))
}
