package function

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/function/render"
	"github.com/hubward/hubward/spoke/podhealth"
)

// clockSlack allows for events' whole seconds, and for another machine's clock.
const clockSlack = 5 * time.Second

// pods returns those of the Function's StatefulSet, and no other that has their labels.
func (s *syncer) pods(ctx context.Context) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := s.GetClient().List(ctx, &list, client.InNamespace(s.function.Namespace), client.MatchingLabels(render.Selector(s.function.Name)))
	list.Items = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		// By name, since the StatefulSet is gone by the time its pods are waited for.
		owner := metav1.GetControllerOfNoCopy(&pod)
		return owner == nil || owner.Kind != statefulSetKind || owner.Name != render.Name(s.function.Name)
	})
	slices.SortFunc(list.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return list.Items, err
}

// podsStatus returns a StatefulSet's status, with the cause if its pods are not ready.
func (s *syncer) podsStatus(ctx context.Context, set *appsv1.StatefulSet) (*partStatus, error) {
	pods, err := s.pods(ctx)
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !metav1.IsControlledBy(&pod, set) })
	if err := s.deleteStuckPods(ctx, set, pods); err != nil {
		return nil, err
	}
	st := statefulSetStatus(set, pods)
	for i := range pods {
		if c, left := podhealth.Unproven(&pods[i], podhealth.BackoffReset, time.Now()); left > 0 && st.severity == severityReady {
			st = failed(reasons.CrashLoopBackOff, "%s: the container %s keeps crashing, though it runs at the moment; see its previous log", pods[i].Name, c)
			s.requeue(left)
		}
	}
	if s.deferred && st.reason == reasons.ReplicasReady {
		st = ready(st.reason, "%s; the pods date from before the spoke's last upgrade, and `kubectl rollout restart statefulset/%s` renews them", st.message, set.Name)
	}
	if st.severity != severityWaiting || len(pods) >= int(*set.Spec.Replicas) {
		return &st, nil
	}

	// Only an event says that a pod was refused, and events are too many to watch.
	var events corev1.EventList
	if err := s.GetAPIReader().List(ctx, &events, client.InNamespace(set.Namespace),
		client.MatchingFields{"involvedObject.uid": string(set.UID), "reason": "FailedCreate"}); err != nil {
		return nil, fmt.Errorf("listing the StatefulSet's events: %w", err)
	}
	since := time.Now()
	if c := meta.FindStatusCondition(s.function.Status.Conditions, spokev1.StatefulSetReady); c != nil && c.Status == metav1.ConditionFalse {
		since = c.LastTransitionTime.Time
	}
	s.requeue(min(pollInterval+time.Since(since).Abs()/4, time.Minute))
	if message := lastRefusal(events.Items, since.Add(-clockSlack)); message != "" {
		st = failed(refusalReason(message), "%s; %s", st.message, message)
	}
	return &st, nil
}

// cannotRun reports whether the last reconcile found no pod ready, and one that fails to start.
func cannotRun(f *spokev1.Function) bool {
	c := meta.FindStatusCondition(f.Status.Conditions, spokev1.StatefulSetReady)
	return f.Status.ReadyReplicas == 0 && c != nil && podhealth.IsFailure(c.Reason)
}

// deleteStuckPods deletes the pods of earlier revisions that do not work. A StatefulSet's
// controller may wait for them, and they hold the quota and the room that their successors need.
func (s *syncer) deleteStuckPods(ctx context.Context, set *appsv1.StatefulSet, pods []corev1.Pod) error {
	for i := range pods {
		pod := &pods[i]
		switch left, outdated := podhealth.GraceLeft(set, pod, time.Now()); {
		case !outdated:
		case left > 0:
			s.requeue(left)
		default:
			log.FromContext(ctx).Info("Deleting an outdated pod that is not ready", "pod", pod.Name)
			if err := s.delete(ctx, pod); err != nil {
				return err
			}
		}
	}
	return nil
}

// lastRefusal returns the message of the newest event, unless that is too old.
func lastRefusal(events []corev1.Event, since time.Time) (message string) {
	for _, event := range events {
		if at := event.LastTimestamp.Time; !at.Before(since) {
			since, message = at, event.Message
		}
	}
	return message
}

func statefulSetStatus(set *appsv1.StatefulSet, pods []corev1.Pod) partStatus {
	status, want := set.Status, *set.Spec.Replicas
	summary := fmt.Sprintf("%d of %s ready", status.ReadyReplicas, text.Count(want, "replica"))
	switch {
	case status.ObservedGeneration != set.Generation:
		return progressing("%s; the StatefulSet's controller has yet to act", summary)
	case want == 0 && status.Replicas == 0:
		return ready(reasons.ScaledToZero, "stopped, since replicas is 0")
	case status.ReadyReplicas == want && status.UpdatedReplicas == want && status.Replicas == want:
		return ready(reasons.ReplicasReady, "%s", summary)
	case status.UpdatedReplicas < min(want, status.Replicas):
		summary += fmt.Sprintf(", %d up to date", status.UpdatedReplicas)
	}

	// A pod that is about to be replaced says nothing about this generation.
	var worst *partStatus
	for i := range pods {
		pod := &pods[i]
		if pod.DeletionTimestamp != nil || pod.Labels[appsv1.StatefulSetRevisionLabel] != status.UpdateRevision {
			continue
		}
		if st := diagnose(pod); st != nil && (worst == nil || st.severity > worst.severity) {
			worst = new(newStatus(st.severity, st.reason, "%s; %s: %s", summary, pod.Name, st.message))
		}
	}
	return *cmp.Or(worst, new(progressing("%s", summary)))
}

// diagnose says what is wrong with a pod, if anything. It quotes no container's
// output, which may hold a secret.
func diagnose(pod *corev1.Pod) *partStatus {
	switch c, reason := podhealth.Failing(pod); {
	case reason == reasons.CrashLoopBackOff:
		how := ""
		if last := podhealth.LastRun(c); last != nil {
			how = fmt.Sprintf(" (%s, exit code %d)", last.Reason, last.ExitCode)
		}
		return new(failed(reason, "the container %s keeps crashing%s; see its log", c.Name, how))
	case c != nil:
		return new(failed(reason, "the container %s cannot start: %s", c.Name, cmp.Or(c.State.Waiting.Message, reason)))
	}
	if c := podhealth.Condition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return new(waiting(reasons.Unschedulable, "%s", cmp.Or(c.Message, c.Reason)))
	}
	return nil
}
