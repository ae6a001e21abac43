package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

const pollInterval = 500 * time.Millisecond

// observation is one look at what a Job waits for.
type observation struct {
	// problem is empty once the wait is over.
	problem string

	// hopeless is true if waiting longer will not help.
	hopeless bool
}

// outcome is the last observation of a wait.
type outcome struct {
	observation

	record *attempt.Record

	// interrupted is true if the API server failed during the wait, as it then did for the spoke.
	interrupted bool
}

// await looks until there is no problem, or no hope, or no time.
func (j *job) await(ctx context.Context, timeout time.Duration, look func(*attempt.Record) (observation, error)) (got outcome, err error) {
	for deadline := time.Now().Add(timeout); ; wake.Sleep(ctx, pollInterval) {
		late := time.Now().After(deadline)
		if got.record, err = j.load(ctx); err == nil {
			got.observation, err = look(got.record)
		}
		if late || errors.Is(err, errOver) || (err == nil && (got.problem == "" || got.hopeless)) {
			return got, err
		}
		got.interrupted = got.interrupted || err != nil
	}
}

// observePods is for pods that have not done what they should. otherwise is the problem if they show none.
func observePods(pods []corev1.Pod, otherwise string) observation {
	problem, crashing := attempt.PodProblem(pods)
	return observation{problem: cmp.Or(problem, otherwise), hopeless: crashing}
}

// observeRollout has no problem once every pod of the spoke is of the Deployment's latest template, and is available.
func (j *job) observeRollout(ctx context.Context, version string) (observation, error) {
	deployment, err := j.deployment(ctx)
	if err != nil {
		return observation{}, err
	}
	var list corev1.PodList
	if err := j.Client.List(ctx, &list, client.InNamespace(j.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
		return observation{}, fmt.Errorf("listing the spoke's pods: %w", err)
	}
	status, replicas := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	if status.ObservedGeneration >= deployment.Generation && status.Replicas == replicas && status.UpdatedReplicas == replicas && status.AvailableReplicas == replicas {
		return observation{}, nil
	}
	return observePods(podsOf(version, list), "its pods are not ready"), nil
}

// observeAgents has a problem if the version has node agents, and none of them works. One that works shows
// that the image does, and a node that is down must not hold the upgrade up.
func (j *job) observeAgents(ctx context.Context, version string) (observation, error) {
	var list corev1.PodList
	if err := j.Client.List(ctx, &list, client.InNamespace(names.Agent)); err != nil {
		return observation{}, fmt.Errorf("listing the node agents: %w", err)
	}
	pods := podsOf(version, list)
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready })
	}) {
		return observation{}, nil
	}
	seen := observePods(pods, "their pods are not ready")
	seen.problem = "none of its node agents works: " + seen.problem
	return seen, nil
}

func podsOf(version string, list corev1.PodList) []corev1.Pod {
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return attempt.Tag(c.Image) == version })
	})
}

func observeLink(link attempt.Link, version string) observation {
	if link.Version != version {
		return observation{problem: "its pod is ready, but has not begun to serve the cluster"}
	}
	return observation{problem: link.Problem}
}
