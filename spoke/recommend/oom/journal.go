// Package oom remembers OOM kills after their pods are gone, which Kubernetes
// does not, and Prometheus often fails to. In memory alone, it also keeps crashes,
// evictions and the names of the pods that have just gone.
package oom

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/spoke/recommend/podset"
	"github.com/hubward/hubward/spoke/slim"
)

const (
	// ConfigMap holds the journal, in the spoke's namespace.
	ConfigMap = "hubward-oom-kills"
	dataKey   = "kills.json"

	// maxKills fit in a ConfigMap whatever their names.
	maxKills = 2000

	saveInterval = 5 * time.Second
)

// Kill is the latest OOM kill of one pod's container.
type Kill struct {
	Source `json:",inline"`

	Time time.Time `json:"time"`

	// Limit is the container's memory limit then, or zero.
	Limit int64 `json:"limit,omitempty"`
}

// Source is a pod's container.
type Source struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
}

// Reader is the read side of a Journal.
type Reader interface {
	Snapshot(context.Context) (Snapshot, error)
	Crashes(*podset.Set) []Crash
	Departed() podset.Departed
	Version() uint64
}

// Journal holds a cluster's newest kills.
type Journal struct {
	unsaved wake.Signal
	loaded  chan struct{}

	mu      sync.Mutex
	kills   map[Source]Kill
	crashes map[crashKey]time.Time
	version uint64

	// departed is in the order of the deletions, which the journal has seen from followed on.
	departed []departure
	followed time.Time
}

// New returns an empty journal.
func New() *Journal {
	return &Journal{unsaved: wake.New(), loaded: make(chan struct{}), kills: map[Source]Kill{}, crashes: map[crashKey]time.Time{}}
}

// Run loads the stored journal, and then adds the kills of the cached pods until ctx ends. It calls saved
// with the outcome of each attempt to store the journal.
func (j *Journal) Run(ctx context.Context, cl cluster.Cluster, namespace string, saved func(error)) error {
	stored := &corev1.ConfigMap{}
	if err := cl.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: namespace, Name: ConfigMap}, stored); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the OOM kills: %w", err)
	}
	var kills []Kill
	_ = json.Unmarshal([]byte(stored.Data[dataKey]), &kills) // What cannot be read starts afresh.
	j.mu.Lock()
	for _, kill := range kills {
		j.kills[kill.Source] = kill
	}
	j.followed = time.Now()
	j.mu.Unlock()
	if err := kube.Follow(ctx, cl.GetCache(), &corev1.Pod{}, j.observe); err != nil {
		return err
	}
	close(j.loaded)
	j.saveLoop(ctx, cl.GetClient(), namespace, saved)
	return nil
}

func (j *Journal) observe(pod *corev1.Pod, deleted bool) {
	for _, kill := range slim.OOMKills(pod) {
		j.add(Kill{Source{pod.Namespace, pod.Name, kill.Container}, kill.Time, kill.Limit})
	}
	for _, crash := range slim.Crashes(pod) {
		j.addCrash(crashKey{Source{pod.Namespace, pod.Name, crash.Container}, pod.CreationTimestamp.UTC()}, crash.Time)
	}
	if deleted {
		j.addDeparture(client.ObjectKeyFromObject(pod))
	}
}

func (j *Journal) add(kill Kill) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if old, found := j.kills[kill.Source]; found && !kill.Time.After(old.Time) {
		return
	}
	j.kills[kill.Source] = kill
	if len(j.kills) > maxKills {
		oldest := slices.MinFunc(slices.Collect(maps.Values(j.kills)), byTime)
		if delete(j.kills, oldest.Source); oldest == kill {
			return
		}
	}
	j.version++
	j.unsaved.Raise()
}

// Snapshot returns the current kills. It waits until Run has loaded them.
func (j *Journal) Snapshot(ctx context.Context) (Snapshot, error) {
	select {
	case <-j.loaded:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	s := Snapshot{}
	for _, kill := range j.kills {
		s[kill.Namespace] = append(s[kill.Namespace], kill)
	}
	return s, nil
}

// Version changes with each kill and crash.
func (j *Journal) Version() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.version
}

// Snapshot is kills by namespace.
type Snapshot map[string][]Kill

// Of returns the kills of some pods.
func (s Snapshot) Of(pods *podset.Set) []Kill {
	return slices.DeleteFunc(slices.Clone(s[pods.Namespace()]), func(kill Kill) bool { return !pods.Owns(kill.Pod) })
}

func (j *Journal) saveLoop(ctx context.Context, c client.Client, namespace string, saved func(error)) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
			return
		case <-j.unsaved:
		}
		err := j.save(ctx, c, namespace)
		if saved(err); err != nil {
			log.FromContext(ctx).Error(err, "Cannot save the OOM kills")
			j.unsaved.Raise()
		}
		wake.Sleep(ctx, saveInterval)
	}
}

func (j *Journal) save(ctx context.Context, c client.Client, namespace string) error {
	j.mu.Lock()
	kills := slices.SortedFunc(maps.Values(j.kills), byTime)
	j.mu.Unlock()
	data, err := json.Marshal(kills)
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: ConfigMap}}
	_, err = controllerutil.CreateOrUpdate(ctx, c, stored, func() error {
		stored.Data = map[string]string{dataKey: string(data)}
		return nil
	})
	if err != nil {
		return fmt.Errorf("saving the OOM kills in the ConfigMap %s/%s: %w", namespace, ConfigMap, err)
	}
	return nil
}

func byTime(a, b Kill) int {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container))
}
