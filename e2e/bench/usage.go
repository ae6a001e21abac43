package bench

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hubward/hubward/e2e/lab"
)

const mebibyte = 1 << 20

// Memory is a process's, in MiB.
type Memory struct {
	Resident float64 `json:"resident"`

	// Anonymous is the part of Resident that is not the program's own file.
	Anonymous float64 `json:"anonymous"`

	// Peak is the most that has been resident.
	Peak float64 `json:"peak"`
}

func (m Memory) max(other Memory) Memory {
	return Memory{max(m.Resident, other.Resident), max(m.Anonymous, other.Anonymous), max(m.Peak, other.Peak)}
}

func processOf(w lab.Workload) (procfs.Proc, error) {
	pod, err := w.Pod()
	if err != nil {
		return procfs.Proc{}, err
	}
	proc, err := procfs.NewProc(pod.PID)
	if err != nil {
		return proc, fmt.Errorf("finding %s in /proc, which needs Linux: %w", w, err)
	}
	return proc, nil
}

func memoryOf(w lab.Workload) (Memory, error) {
	proc, err := processOf(w)
	if err != nil {
		return Memory{}, err
	}
	status, err := proc.NewStatus()
	return Memory{float64(status.VmRSS) / mebibyte, float64(status.RssAnon) / mebibyte, float64(status.VmHWM) / mebibyte}, err
}

// Cost is the time that something took, and a process's CPU time meanwhile.
type Cost struct {
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpuSeconds"`
}

// percent returns the CPU time as a share of one core.
func (c Cost) percent() float64 { return 100 * c.CPUSeconds / c.Seconds }

// costOf fails if the workload's process does not outlive f.
func costOf(w lab.Workload, f func() error) (Cost, error) {
	proc, err := processOf(w)
	if err != nil {
		return Cost{}, err
	}
	before, err := proc.Stat()
	if err != nil {
		return Cost{}, err
	}
	start := time.Now()
	if err := f(); err != nil {
		return Cost{}, err
	}
	after, err := proc.Stat()
	return Cost{since(start), after.CPUTime() - before.CPUTime()}, err
}
