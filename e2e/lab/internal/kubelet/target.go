package kubelet

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
)

// Target names pods by their place, so that it outlasts any one of them.
type Target struct {
	// Workload is the name of a Deployment or DaemonSet. Empty means all.
	Workload string
	// Slot is a replica's index or a node's name. Empty means all.
	Slot string
}

func (t Target) covers(other Target) bool {
	return (t.Workload == "" || t.Workload == other.Workload) && (t.Slot == "" || t.Slot == other.Slot)
}

// Pods returns the target's pods, ordered by slot.
func (k *Kubelet) Pods(target Target) []*Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	var pods []*Pod
	for _, pod := range k.pods {
		if target.covers(pod.target) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Compare(a.target.Slot, b.target.Slot) })
	return pods
}

// Hold kills the target's processes, and starts none until Release.
func (k *Kubelet) Hold(target Target) {
	k.setHeld(target, true)
	for _, pod := range k.Pods(target) {
		pod.Kill()
	}
}

// Release lets the target's processes run, also where a wider Hold covers them.
func (k *Kubelet) Release(target Target) { k.setHeld(target, false) }

// setHeld overrides what was said before of the target, or of any part of it.
func (k *Kubelet) setHeld(target Target, held bool) {
	k.holds.Store(target, held)
	for other := range k.holds.Range {
		if other != target && target.covers(other.(Target)) {
			k.holds.Delete(other)
		}
	}
}

func (k *Kubelet) held(target Target) bool {
	held, found := k.holds.Load(target)
	if !found {
		held, found = k.holds.Load(Target{Workload: target.Workload})
	}
	return found && held.(bool)
}

// LogFiles returns the logs of every process that the target has had.
func (k *Kubelet) LogFiles(target Target) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	var files []string
	for known, name := range k.names {
		if target.covers(known) {
			files = append(files, filepath.Join(k.LogDir, name))
		}
	}
	slices.Sort(files)
	return files
}

// processName names a slot's log and pid file: edge-1 for a cluster's first
// Deployment, edge-1.2 for its second replica, edge-1.hubward-hub for another
// Deployment, and edge-1.node-a for what runs on a node. k.mu must be held.
func (k *Kubelet) processName(target Target, node string) string {
	name := k.Cluster + "." + node
	if node == controlPlaneNode {
		k.namesake = cmp.Or(k.namesake, target.Workload)
		if name = k.Cluster; target.Workload != k.namesake {
			name += "." + target.Workload
		}
		if index, _ := strconv.Atoi(target.Slot); index > 0 {
			name += fmt.Sprint(".", index+1)
		}
	}
	k.names[target] = name
	return name
}
