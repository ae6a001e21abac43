package oom

import (
	"maps"
	"slices"
	"time"

	"github.com/hubward/hubward/spoke/recommend/podset"
)

// Crash is the latest restart of one pod's container. With no container, it is the pod's eviction for lack of memory.
type Crash struct {
	Source

	PodCreated, Time time.Time
}

// crashKey tells a StatefulSet's pod from its namesakes.
type crashKey struct {
	Source

	podCreated time.Time
}

func (j *Journal) addCrash(key crashKey, at time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !at.After(j.crashes[key]) {
		return
	}
	j.crashes[key] = at
	if len(j.crashes) > maxKills {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(j.crashes)), func(a, b crashKey) int { return j.crashes[a].Compare(j.crashes[b]) })
		if delete(j.crashes, oldest); oldest == key {
			return
		}
	}
	j.version++
}

// Crashes returns those of some pods.
func (j *Journal) Crashes(pods *podset.Set) (crashes []Crash) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for key, at := range j.crashes {
		if key.Namespace == pods.Namespace() && pods.Owns(key.Pod) {
			crashes = append(crashes, Crash{key.Source, key.podCreated, at})
		}
	}
	return crashes
}
