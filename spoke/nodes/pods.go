package nodes

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/slim"
)

// interest is the keys of the pod labels that a cluster's last pass asked for.
// No other pod can change its outcome, but for those in the agent's namespace.
type interest struct {
	mu   sync.RWMutex
	keys sets.Set[string]
}

// concerns reports whether a change to a pod calls for a pass.
func (in *interest) concerns(pod *corev1.Pod) bool {
	in.mu.RLock()
	defer in.mu.RUnlock()
	for key := range in.keys {
		if _, has := pod.Labels[key]; has {
			return true
		}
	}
	return pod.Namespace == names.Agent
}

// podLabels answers one pass's questions about pods. It walks them once for each
// key, and not at all if there is none.
type podLabels struct {
	interest *interest
	list     func() ([]*corev1.Pod, error)

	// values are by key, and then by node.
	values map[string]map[string][]string

	// err is set if some answer was wrong.
	err error
}

// newPodLabels forgets the interest of the pass before.
func newPodLabels(in *interest, list func() ([]*corev1.Pod, error)) *podLabels {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.keys = sets.New[string]()
	return &podLabels{interest: in, list: list, values: map[string]map[string][]string{}}
}

func (p *podLabels) on(node, key string) []string {
	if p.values[key] == nil {
		// Before the list, so that no change falls in between.
		p.interest.mu.Lock()
		p.interest.keys.Insert(key)
		p.interest.mu.Unlock()

		pods, err := p.list()
		if err != nil {
			p.err = err
		}
		p.values[key] = map[string][]string{}
		for _, pod := range pods {
			if value, has := pod.Labels[key]; has && !slim.HasEnded(pod) {
				p.values[key][pod.Spec.NodeName] = append(p.values[key][pod.Spec.NodeName], value)
			}
		}
	}
	return p.values[key][node]
}
