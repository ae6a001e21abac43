package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// Pods are the past and present pods of one target.
type Pods interface {
	Namespace() string

	// Pattern is a regular expression for their names. It may match others too.
	Pattern() string

	// Owns reports whether a pod of the namespace is one of them.
	Owns(pod string) bool

	// IsForeign reports whether one of them, which is running on a node, is in truth another cluster's.
	IsForeign(pod, node string) bool

	// Containers estimates how many containers they run at a time.
	Containers() int
}

// Usage is that of one container, over all the pods of a workload.
type Usage struct {
	// CPU is in cores, and Memory in bytes of working set.
	CPU, Memory Load

	Kills []Kill
}

// Load is the use of one resource.
type Load struct {
	// Busiest is, at each step, that of the pod which used most.
	Busiest sizing.Series

	// Total is that of all pods together.
	Total sizing.Series
}

// Kill is an OOM kill.
type Kill struct {
	Time time.Time

	// Bytes is the container's limit then, or else the most that it had used.
	// It is zero if neither is known.
	Bytes float64
}

// Workload is the usage of each container, by name.
type Workload map[string]*Usage

// Of returns a container's usage, which may be empty.
func (w Workload) Of(container string) *Usage {
	if w[container] == nil {
		w[container] = &Usage{}
	}
	return w[container]
}

// cAdvisor also has a series for each whole pod, and for its sandbox.
const containersOnly = `,container!="",container!="POD"`

// Workloads returns the usage of each item of a batch.
func (r *Reader) Workloads(ctx context.Context, batch []Pods, withKills bool) ([]Workload, error) {
	workloads := make([]Workload, len(batch))
	for i := range workloads {
		workloads[i] = Workload{}
	}
	// Each sample lies in some step's range, so no peak is missed.
	expected, err := r.load(ctx, batch, workloads, `max_over_time(container_memory_working_set_bytes{%s}[5m])`, func(u *Usage) *Load { return &u.Memory })
	if err != nil {
		return nil, err
	}
	err = r.rate(expected, "container_cpu_usage_seconds_total", func(expr string) (int, error) {
		return r.load(ctx, batch, workloads, expr, func(u *Usage) *Load { return &u.CPU })
	})
	if err == nil && withKills {
		err = r.kills(ctx, batch, workloads)
	}
	return workloads, err
}

// rate reads a counter's mean rate in each step, which needs two samples in the step. If that yields under
// half of the expected points, it reads the rate between the last two samples instead. Each call of read
// replaces the previous result.
func (r *Reader) rate(expected int, counter string, read func(expr string) (points int, err error)) error {
	if !r.sparse.Load() {
		if points, err := read("rate(" + counter + "{%s}[5m])"); err != nil || 2*points >= expected {
			return err
		}
	}
	points, err := read("irate(" + counter + "{%s}[11m])")
	if points > 0 && 2*points >= expected {
		r.sparse.Store(true)
	}
	return err
}

// load fills one Load of every container, and returns the number of points.
func (r *Reader) load(ctx context.Context, batch []Pods, workloads []Workload, expr string, which func(*Usage) *Load) (points int, err error) {
	for _, workload := range workloads {
		for _, usage := range workload {
			*which(usage) = Load{}
		}
	}
	var foreign error
	err = r.eachSource(ctx, batch, expr, containersOnly, "container", func(s source, p part, streams []*model.SampleStream) {
		foreign = cmp.Or(foreign, r.checkPod(batch[s.owner], s.pod, streams))
		load := which(workloads[s.owner].Of(s.name))
		if load.Total == nil {
			*load = Load{Busiest: sizing.NewSeries(r.window.steps), Total: sizing.NewSeries(r.window.steps)}
		}
		r.merge(p, streams, func(step int, value float64) {
			load.Busiest.Raise(step, value)
			load.Total.Add(step, value)
			points++
		})
	})
	return points, cmp.Or(err, foreign)
}

// Traffic is that of some pods together, in bytes a second.
type Traffic struct{ Received, Sent sizing.Series }

// Traffic returns the traffic of each item of a batch.
func (r *Reader) Traffic(ctx context.Context, batch []Pods) ([]Traffic, error) {
	traffic := make([]Traffic, len(batch))
	read := func(counter string, which func(*Traffic) *sizing.Series) error {
		return r.rate(len(batch)*r.window.steps/stepsInHour, counter, func(expr string) (points int, err error) {
			for i := range traffic {
				*which(&traffic[i]) = sizing.NewSeries(r.window.steps)
			}
			err = r.eachSource(ctx, batch, expr, "", "interface", func(s source, p part, streams []*model.SampleStream) {
				r.merge(p, streams, func(step int, value float64) {
					which(&traffic[s.owner]).Add(step, value)
					points++
				})
			})
			return points, err
		})
	}
	if err := read("container_network_receive_bytes_total", func(t *Traffic) *sizing.Series { return &t.Received }); err != nil {
		return nil, err
	}
	return traffic, read("container_network_transmit_bytes_total", func(t *Traffic) *sizing.Series { return &t.Sent })
}

// source is a container or a network interface of one pod.
type source struct {
	// owner is an index into the batch.
	owner     int
	pod, name string
}

// eachSource calls f with the series of each source, once for each part of the
// window. In expr, %s or %[1]s stands for the batch's label matchers.
func (r *Reader) eachSource(ctx context.Context, batch []Pods, expr, matchers string, label model.LabelName, f func(source, part, []*model.SampleStream)) error {
	req := request{
		expr: func(lo, hi int) string { return fmt.Sprintf(expr, selector(batch[lo:hi])+matchers+r.cluster) },
		visit: func(p part, answer model.Matrix) {
			sources := map[source][]*model.SampleStream{}
			for _, stream := range answer {
				namespace, pod := string(stream.Metric["namespace"]), string(stream.Metric["pod"])
				for i := p.lo; i < p.hi; i++ {
					if batch[i].Namespace() == namespace && batch[i].Owns(pod) {
						s := source{i, pod, string(stream.Metric[label])}
						sources[s] = append(sources[s], stream)
					}
				}
			}
			for s, streams := range sources {
				f(s, p, streams)
			}
		},
	}
	for _, pods := range batch {
		req.series = append(req.series, max(1, pods.Containers()))
	}
	return r.read(ctx, req)
}

func selector(batch []Pods) string {
	var namespaces, patterns []string
	for _, pods := range batch {
		namespaces, patterns = append(namespaces, pods.Namespace()), append(patterns, pods.Pattern())
	}
	return fmt.Sprintf("namespace=~%q,pod=~%q", anyOf(namespaces), anyOf(patterns))
}

func anyOf(patterns []string) string {
	slices.Sort(patterns)
	return strings.Join(slices.Compact(patterns), "|")
}
