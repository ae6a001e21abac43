package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/internal/text"
)

// ErrShared means that other clusters' series would count as this one's.
var ErrShared = errors.New("set prometheus.clusterLabel in the spoke chart's values to this cluster's label and value, because Prometheus has other clusters' series")

// clusterLabels are the usual names for the label that tells clusters apart.
var clusterLabels = []string{"cluster", "cluster_id", "cluster_name", "clusterName", "k8s_cluster", "k8s_cluster_name", "kube_cluster", "kubernetes_cluster"}

// checkStore fails if no cluster label is set, and one of the usual ones has several values at present.
// A label whose value was once changed has only one.
func (r *Reader) checkStore(ctx context.Context) error {
	if r.cluster != "" {
		return nil
	}
	expr := fmt.Sprintf(`count by (%s) (container_memory_working_set_bytes{%s})`, strings.Join(clusterLabels, ", "), containersOnly[1:])
	answer, err := r.query(ctx, expr, part{from: r.window.steps - 1, to: r.window.steps})
	if errors.Is(err, errTooLarge) {
		return nil // checkPod remains.
	}
	for _, name := range clusterLabels {
		values := sets.New[string]()
		for _, stream := range answer {
			values.Insert(string(stream.Metric[model.LabelName(name)]))
		}
		if values.Delete("").Len() > 1 {
			return fmt.Errorf("%w: the label %s has the values %s", ErrShared, name, text.Some(sets.List(values), 5))
		}
	}
	return err
}

// checkPod fails if a pod has a current series, and this cluster does not have it. That finds a shared store
// whatever its labels are called, and a cluster label with another cluster's value.
func (r *Reader) checkPod(pods Pods, pod string, streams []*model.SampleStream) error {
	if slices.ContainsFunc(streams, func(stream *model.SampleStream) bool {
		n := len(stream.Values)
		return n > 0 && !stream.Values[n-1].Timestamp.Time().Before(r.window.end) && pods.IsForeign(pod, nodeOf(stream))
	}) {
		return fmt.Errorf("%w: the pod %s/%s has current ones, and is not in this cluster", ErrShared, pods.Namespace(), pod)
	}
	return nil
}
