package function

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/function/render"
)

// ownerAnnotation holds the UID of the Function that a Job cleans up after.
const ownerAnnotation = "hubward.dev/function-uid"

// finalize removes a deleted Function's parts, and then its subscription.
func (s *syncer) finalize(ctx context.Context) error {
	// A cache that still shows the finalizer would have the Job made again.
	f := s.function.DeepCopy()
	if on, err := kube.StillHasFinalizer(ctx, s.GetAPIReader(), f, spokev1.FunctionFinalizer); !on {
		return err
	}
	s.function = f
	if slices.Contains(f.Finalizers, metav1.FinalizerOrphanDependents) {
		return s.removeFinalizer(ctx)
	}
	running, err := s.removeParts(ctx)
	if err != nil {
		return err
	}
	// A Function that never had pods has not subscribed, but an earlier Function of
	// the same name may have.
	switch subscription := render.Subscription(f); {
	case subscription == "" || f.Status.Written[statefulSetKind] == "":
	case isStillPlaced(f):
		if err := s.removeFinalizer(ctx); err != nil {
			return err
		}
		s.GetEventRecorder(names.Manager).Eventf(f, nil, corev1.EventTypeNormal, reasons.SubscriptionKept, "CleanUp",
			"Kept the subscription %s, since the policy may still run the function, here or elsewhere", text.Line(subscription, 256))
	default:
		st := failed(reasons.Paused, "the StatefulSet is paused, and goes on running")
		if !running {
			if st, err = s.cleanUp(ctx); err != nil {
				return err
			}
		}
		if st.severity == severityWaiting {
			before := f.Status.DeepCopy()
			setCondition(f, spokev1.CleanedUp, st)
			setReady(f, []partStatus{st})
			return s.writeStatus(ctx, before)
		}
		if err := s.removeJob(ctx); err != nil {
			return err
		}
		if err := s.removeFinalizer(ctx); err != nil {
			return err
		}
		s.recordCleanup(subscription, st)
	}
	return s.removeFinalizer(ctx)
}

// isStillPlaced reports whether a deleted Function may come back, or run on elsewhere. That
// is so for a delivered one, until the hub has retired it or has left it to the cluster's owner.
func isStillPlaced(f *spokev1.Function) bool {
	key, _ := kinds.ParseKey(f.Annotations[spokev1.DeliveredAsAnnotation])
	delivered := key == kinds.Key{Kind: spokev1.FunctionKind, Namespace: f.Namespace, Name: f.Name}
	// An orphan's policy may have come back for another cluster, so the withdrawal has the last word.
	return delivered && cmp.Or(f.Annotations[spokev1.RetiredAnnotation], f.Labels[spokev1.OrphanedLabel]) != "true"
}

func (s *syncer) removeFinalizer(ctx context.Context) error {
	if err := kube.RemoveFinalizer(ctx, s.GetClient(), s.function, spokev1.FunctionFinalizer); err != nil {
		return fmt.Errorf("removing the Function's finalizer: %w", err)
	}
	return nil
}

// removeParts deletes the parts. A paused one only loses its owner reference, so that
// the garbage collector spares it. It reports whether the StatefulSet is paused.
func (s *syncer) removeParts(ctx context.Context) (running bool, _ error) {
	for _, part := range []part{s.vpa(nil), s.hpa(nil), s.statefulSet(nil), s.service(nil)} {
		paused, err := s.remove(ctx, part, s.GetAPIReader())
		if err == nil && paused != nil {
			running = running || part.kind == statefulSetKind
			if owners := part.obj.GetOwnerReferences(); slices.ContainsFunc(owners, s.isOwner) {
				part.obj.SetOwnerReferences(slices.DeleteFunc(owners, s.isOwner))
				err = s.GetClient().Update(ctx, part.obj)
			}
		}
		if err != nil {
			return false, err
		}
	}
	return running, nil
}

// cleanUp takes the clean-up one step on, and gives up once its time is over.
// That counts from the first step, since the spoke may have been down before.
func (s *syncer) cleanUp(ctx context.Context) (partStatus, error) {
	f := s.function
	grace := time.Duration(ptr.Deref(f.Spec.Pod.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	bound, began := grace+s.Settings.Functions.CleanupTimeout.Duration, time.Now()
	if c := meta.FindStatusCondition(f.Status.Conditions, spokev1.CleanedUp); c != nil {
		began = c.LastTransitionTime.Time
	}

	st, err := s.advanceCleanup(ctx)
	left := bound - time.Since(began)
	switch {
	case err == nil && st.severity != severityWaiting:
		return st, nil
	case left > 0:
		s.requeue(left)
		return st, err
	case err != nil:
		st.message = err.Error()
	}
	return failed(reasons.Timeout, "after %s: %s", bound, st.message), nil
}

func (s *syncer) advanceCleanup(ctx context.Context) (partStatus, error) {
	pods, err := s.pods(ctx)
	if s.function.Status.Replicas, s.function.Status.ReadyReplicas, s.function.Status.DesiredReplicas = int32(len(pods)), 0, 0; err != nil || len(pods) > 0 {
		return waiting(reasons.Stopping, "waiting for %s to stop", text.Count(len(pods), "pod")), err
	}

	job := &batchv1.Job{ObjectMeta: s.meta(render.JobName(s.function.Name))}
	switch err := s.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(job), job); {
	case apierrors.IsNotFound(err):
		return s.startJob(ctx, job)
	case err != nil:
		return partStatus{}, fmt.Errorf("reading the Job %s: %w", job.Name, err)
	case !s.owns(job):
		return failed(reasons.Conflict, "the Job %s exists, and Hubward did not make it", job.Name), nil
	case job.Annotations[ownerAnnotation] != string(s.function.UID):
		return waiting(reasons.CleaningUp, "removing the Job of an earlier Function"), s.delete(ctx, job)
	default:
		return jobStatus(job), nil
	}
}

func (s *syncer) startJob(ctx context.Context, job *batchv1.Job) (_ partStatus, err error) {
	f := s.function
	if job.Spec, err = render.Cleanup(f, s.Settings.Functions); err != nil {
		return failed(reasons.Invalid, "%v", err), nil
	}
	if err := s.confine(ctx, &job.Spec.Template.Spec); err != nil {
		return partStatus{}, err
	}
	// Deleting a folder of manifests often takes the ConfigMap first.
	if c, err := s.readContent(ctx, referenceKey{spokev1.ConfigMapReference, f.Spec.Pulsar.PulsarConfig}, content{}); err != nil {
		return partStatus{}, err
	} else if !slices.Contains(c.keys, "webServiceURL") {
		return failed(reasons.ConfigMapMissing, "the ConfigMap %s is gone, or lacks the key webServiceURL", f.Spec.Pulsar.PulsarConfig), nil
	}

	job.Labels, job.Annotations = render.Labels(f.Name), map[string]string{ownerAnnotation: string(f.UID)}
	controller.Stamp(job)
	switch err := s.GetClient().Create(ctx, job); {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return failed(reasons.Refused, "the namespace is being deleted"), nil
	case failures.IsRefusal(err):
		s.requeue(pollInterval)
		return waiting(refusalReason(err.Error()), "the cluster refused the Job: %v", err), nil
	default:
		return jobStatus(job), err
	}
}

func jobStatus(job *batchv1.Job) partStatus {
	for _, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && c.Type == batchv1.JobComplete {
			return ready("Removed", "")
		} else if c.Status == corev1.ConditionTrue && c.Type == batchv1.JobFailed {
			return failed("JobFailed", "the Job failed: %s", cmp.Or(c.Message, c.Reason))
		}
	}
	if job.Status.Failed == 0 {
		return waiting(reasons.CleaningUp, "the Job %s is removing the subscription", job.Name)
	}
	return waiting(reasons.CleaningUp, "the Job %s is removing the subscription, and has failed %s", job.Name, text.Count(job.Status.Failed, "time"))
}

func (s *syncer) removeJob(ctx context.Context) error {
	job := &batchv1.Job{ObjectMeta: s.meta(render.JobName(s.function.Name))}
	_, err := s.remove(ctx, part{kind: "Job", obj: job}, s.GetAPIReader())
	return err
}

func (s *syncer) recordCleanup(subscription string, st partStatus) {
	events, subscription := s.GetEventRecorder(names.Manager), text.Line(subscription, 256)
	if st.severity == severityReady {
		events.Eventf(s.function, nil, corev1.EventTypeNormal, reasons.SubscriptionRemoved, "CleanUp", "Removed the subscription %s", subscription)
		return
	}
	events.Eventf(s.function, nil, corev1.EventTypeWarning, reasons.CleanupAbandoned, "CleanUp",
		"The subscription %s may remain; remove it with pulsar-admin: %s", subscription, text.Line(st.message, 640))
}
