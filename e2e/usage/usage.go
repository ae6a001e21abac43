// Package usage makes up workloads, and the series that cAdvisor would have
// given for them.
package usage

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Units of memory and time.
const (
	MiB  = 1 << 20
	Day  = 24 * time.Hour
	Week = 7 * Day
)

// Series is one time series, oldest sample first.
type Series struct {
	Name    string
	Labels  map[string]string
	Samples iter.Seq2[time.Time, float64]
}

// Sample is what a container used since the sample before.
type Sample struct {
	Time         time.Time
	Cores, Bytes float64
}

// Container returns a container's CPU and memory series. It iterates twice.
func Container(labels map[string]string, samples iter.Seq[Sample]) []Series {
	return []Series{
		{"container_cpu_usage_seconds_total", labels, func(yield func(time.Time, float64) bool) {
			var (
				last    time.Time
				seconds float64
			)
			for s := range samples {
				if !last.IsZero() {
					seconds += s.Cores * s.Time.Sub(last).Seconds()
				}
				if last = s.Time; !yield(s.Time, seconds) {
					return
				}
			}
		}},
		{"container_memory_working_set_bytes", labels, func(yield func(time.Time, float64) bool) {
			for s := range samples {
				if !yield(s.Time, s.Bytes) {
					return
				}
			}
		}},
	}
}

// Labels returns those of the container app. more are names and values in turn.
func Labels(namespace, pod string, more ...string) map[string]string {
	labels := map[string]string{"namespace": namespace, "pod": pod, "container": "app"}
	for pair := range slices.Chunk(more, 2) {
		labels[pair[0]] = pair[1]
	}
	return labels
}

// Every samples a function from one time to another.
func Every(step time.Duration, from, to time.Time, at func(time.Time) (cores, bytes float64)) iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		for t := from; !t.After(to); t = t.Add(step) {
			if cores, bytes := at(t); !yield(Sample{t, cores, bytes}) {
				return
			}
		}
	}
}

// Write writes series as OpenMetrics, for promtool.
func Write(out io.Writer, all []Series) error {
	w := bufio.NewWriterSize(out, 1<<20)
	for _, series := range all {
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(series.Labels)) {
			pairs = append(pairs, fmt.Sprintf("%s=%q", name, series.Labels[name]))
		}
		prefix := series.Name + "{" + strings.Join(pairs, ",") + "} "
		for t, value := range series.Samples {
			line := strconv.AppendFloat(append(w.AvailableBuffer(), prefix...), value, 'f', 3, 64)
			_, _ = w.Write(append(strconv.AppendInt(append(line, ' '), t.Unix(), 10), '\n')) // Flush has the error.
		}
	}
	_, _ = w.WriteString("# EOF\n")
	return w.Flush()
}

// Pod returns a name that a Deployment's nth pod might have.
func Pod(deployment string, n int) string { return fmt.Sprintf("%s-7d9f8c6b5d-x%04d", deployment, n) }

// ByHand writes an object under kubectl's name. Advice is not adopted on what another program has written.
const ByHand = client.FieldOwner("kubectl-create")

// Deployment returns one with the container app. The lab runs no pods for it.
func Deployment(namespace, name string, replicas int32, cpu, memory string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: maps.Clone(labels)},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{Containers: []corev1.Container{{
					Name: "app", Image: "example.com/app:1",
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
						corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
					}},
				}}},
			},
		},
	}
}
