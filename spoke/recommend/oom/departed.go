package oom

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/spoke/recommend/podset"
)

// linger is how long a deleted pod can have a sample in a run's last step. That step ends up to five minutes
// ago and covers five, and cAdvisor goes on reporting a container for a while.
const linger = 20 * time.Minute

type departure struct {
	pod  types.NamespacedName
	time time.Time
}

func (j *Journal) addDeparture(pod types.NamespacedName) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for len(j.departed) > 0 && time.Since(j.departed[0].time) > linger {
		j.departed = j.departed[1:]
	}
	j.departed = append(j.departed, departure{pod, time.Now()})
}

// Departed returns the pods that were deleted so lately that they may still have current series.
func (j *Journal) Departed() podset.Departed {
	j.mu.Lock()
	defer j.mu.Unlock()
	departed := podset.Departed{Pods: sets.New[types.NamespacedName](), Complete: !j.followed.IsZero() && time.Since(j.followed) > linger}
	for _, d := range j.departed {
		departed.Pods.Insert(d.pod)
	}
	return departed
}
