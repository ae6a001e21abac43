// Package fair has a work queue in which namespaces take turns, so that one tenant's
// flood of changes does not hold up another's.
package fair

import (
	"sync"

	"k8s.io/client-go/util/workqueue"
)

// Options configure a queue.
type Options[R comparable] struct {
	// Workers is how many goroutines take requests.
	Workers int

	// NamespaceOf returns "" for a cluster-scoped request.
	NamespaceOf func(R) string
}

// NewQueue has the signature of a controller's option NewQueue. The namespaces that have
// requests are served in turn, and none of them gets the last worker, unless there is only one.
func (o Options[R]) NewQueue(name string, backoff workqueue.TypedRateLimiter[R]) workqueue.TypedRateLimitingInterface[R] {
	turns := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[R]{Name: name, Queue: &roundRobin[R]{namespaceOf: o.NamespaceOf, waiting: map[string][]R{}}})
	limited := &limiter[R]{TypedInterface: turns, Options: o, running: map[string]int{}, parked: map[string][]R{}}
	return workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[R]{
		Name: name, DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[R]{Name: name, Queue: limited}),
	})
}

// roundRobin implements workqueue.Queue, whose caller holds a lock.
type roundRobin[R comparable] struct {
	namespaceOf func(R) string

	// turns has the keys of waiting, the next one first.
	turns   []string
	waiting map[string][]R
	length  int
}

func (*roundRobin[R]) Touch(R) {}

func (q *roundRobin[R]) Len() int { return q.length }

func (q *roundRobin[R]) Push(request R) {
	namespace := q.namespaceOf(request)
	if len(q.waiting[namespace]) == 0 {
		q.turns = append(q.turns, namespace)
	}
	q.waiting[namespace] = append(q.waiting[namespace], request)
	q.length++
}

func (q *roundRobin[R]) Pop() R {
	namespace := q.turns[0]
	request := shift(q.waiting, namespace)
	if q.turns = q.turns[1:]; len(q.waiting[namespace]) > 0 {
		q.turns = append(q.turns, namespace)
	}
	q.length--
	return request
}

// shift removes and returns the first of a namespace's requests.
func shift[R comparable](lists map[string][]R, namespace string) R {
	first := lists[namespace][0]
	if lists[namespace] = lists[namespace][1:]; len(lists[namespace]) == 0 {
		delete(lists, namespace)
	}
	return first
}

// limiter keeps a worker free for others while one namespace's requests hang.
type limiter[R comparable] struct {
	workqueue.TypedInterface[R]
	Options[R]

	mu      sync.Mutex
	running map[string]int

	// parked requests count as being processed, so the queue does not hand them out twice.
	parked map[string][]R
}

func (l *limiter[R]) Get() (request R, shutdown bool) {
	for {
		if request, shutdown = l.TypedInterface.Get(); shutdown || l.admit(request) {
			return request, shutdown
		}
	}
}

func (l *limiter[R]) admit(request R) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	namespace := l.NamespaceOf(request)
	if namespace != "" && l.running[namespace] >= max(1, l.Workers-1) {
		l.parked[namespace] = append(l.parked[namespace], request)
		return false
	}
	l.running[namespace]++
	return true
}

func (l *limiter[R]) Done(request R) {
	l.mu.Lock()
	defer l.mu.Unlock()
	namespace := l.NamespaceOf(request)
	if l.running[namespace]--; l.running[namespace] == 0 {
		delete(l.running, namespace)
	}
	if len(l.parked[namespace]) > 0 {
		next := shift(l.parked, namespace)
		l.Add(next)
		l.TypedInterface.Done(next)
	}
	l.TypedInterface.Done(request)
}
