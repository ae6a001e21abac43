package nodes

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/slim"
)

// watchedLabels has the keys of the pod labels that the last reconcile read.
// No other pod can change its outcome, except those in the agent's namespace.
type watchedLabels struct {
	mu   sync.RWMutex
	keys sets.Set[string]
}

// concerns reports whether a change to a pod needs a reconcile.
func (w *watchedLabels) concerns(pod client.Object) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for key := range w.keys {
		if _, has := pod.GetLabels()[key]; has {
			return true
		}
	}
	return pod.GetNamespace() == names.Agent
}

// podLabels answers one reconcile's questions about pods. It walks them once for each
// key, and not at all if there is none.
type podLabels struct {
	watchedLabels *watchedLabels
	list          func() ([]*corev1.Pod, error)

	// values are by key, and then by node.
	values map[string]map[string][]string

	// err is set if the pods could not be listed, so that some values are missing.
	err error
}

// newPodLabels clears the watched labels of the previous reconcile.
func newPodLabels(w *watchedLabels, list func() ([]*corev1.Pod, error)) *podLabels {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keys = sets.New[string]()
	return &podLabels{watchedLabels: w, list: list, values: map[string]map[string][]string{}}
}

func (p *podLabels) on(node, key string) []string {
	if p.values[key] == nil {
		// Watch the label before listing, so that no change is missed.
		p.watchedLabels.mu.Lock()
		p.watchedLabels.keys.Insert(key)
		p.watchedLabels.mu.Unlock()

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
