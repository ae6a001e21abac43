package bench

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// The parties that share the machine, in the order of a Profile.
const (
	hubServers = iota
	hubProcess
	spokeServers
	spokeProcesses
	benchmark
	parties
)

var partyNames = [parties]string{"the hub's API server and etcd", "the hub", "the spokes' API servers and etcds", "the spokes", "the benchmark"}

// Profile is each party's CPU time, in seconds.
type Profile [parties]float64

// FleetProfiles say where the time of each figure goes.
type FleetProfiles struct {
	// These are the means for one policy.
	Deliver Profile `json:"deliver"`
	Ready   Profile `json:"ready"`
	Floor   Profile `json:"floor"`

	// These are for one pair.
	Burst      Profile `json:"burst"`
	FloorBurst Profile `json:"floorBurst"`

	// These are the means for one bundle.
	Bundle      Profile `json:"bundle"`
	FloorBundle Profile `json:"floorBundle"`
}

func mean(profiles []Profile) (all Profile) {
	for _, p := range profiles {
		for party, seconds := range p.over(float64(len(profiles))) {
			all[party] += seconds
		}
	}
	return all
}

func (p Profile) over(n float64) Profile {
	for party := range p {
		p[party] /= n
	}
	return p
}

// meter reads the CPU clocks of each party's processes. /proc counts in steps of
// 10 ms, which is more than most of them take for a policy.
type meter struct {
	pids [parties][]int
	zero Profile

	// err is the first failure to read a clock.
	err error
}

// meterServers returns a meter for the benchmark and the control planes.
func (r *fleetRun) meterServers() *meter {
	m := &meter{}
	m.pids[benchmark], m.pids[hubServers] = []int{os.Getpid()}, r.hub.ServerPIDs()
	for _, spoke := range r.spokes {
		m.pids[spokeServers] = append(m.pids[spokeServers], spoke.ServerPIDs()...)
	}
	return m
}

// meterAll returns a meter for Hubward as well, with the engines that run now.
func (r *fleetRun) meterAll() *meter {
	m := r.meterServers()
	pod, err := r.hub.Hub().Pod()
	m.pids[hubProcess], m.err = []int{pod.PID}, err
	for _, spoke := range r.spokes {
		pod, err := spoke.Spoke().Pod()
		m.pids[spokeProcesses], m.err = append(m.pids[spokeProcesses], pod.PID), errors.Join(m.err, err)
	}
	engines, err := childrenOf(m.pids[spokeProcesses])
	m.pids[spokeProcesses], m.err = append(m.pids[spokeProcesses], engines...), errors.Join(m.err, err)
	return m
}

func childrenOf(parents []int) (children []int, _ error) {
	all, err := procfs.AllProcs()
	for _, process := range all {
		// A process that has ended meanwhile has no stat.
		if stat, err := process.Stat(); err == nil && slices.Contains(parents, stat.PPID) {
			children = append(children, process.PID)
		}
	}
	return children, err
}

// start sets the meter to zero, and returns that moment.
func (m *meter) start() time.Time {
	m.zero = Profile{}
	m.zero = m.read()
	return time.Now()
}

func (m *meter) read() (p Profile) {
	for party, pids := range m.pids {
		p[party] -= m.zero[party]
		for _, pid := range pids {
			var spent unix.Timespec
			// This is how Linux's clock_getcpuclockid names a process's clock.
			if err := unix.ClockGettime(int32(^pid<<3|2), &spent); err != nil && m.err == nil {
				m.err = fmt.Errorf("reading the CPU time of %s, which needs Linux: %w", partyNames[party], err)
			}
			p[party] += time.Duration(spent.Nano()).Seconds()
		}
	}
	return p
}
