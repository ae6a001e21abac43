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

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/function/render"
	"github.com/hubward/hubward/spoke/stamp"
)

// ownerAnnotation holds the UID of the Function that a Job cleans up after.
const ownerAnnotation = "hubward.dev/function-uid"

// finalize removes a deleted Function's parts, and then its subscription.
func (p *pass) finalize(ctx context.Context) error {
	// A cache that still shows the finalizer would have the Job made again.
	f := p.function.DeepCopy()
	if on, err := kube.StillHasFinalizer(ctx, p.GetAPIReader(), f, spokev1.FunctionFinalizer); !on {
		return err
	}
	p.function = f
	if slices.Contains(f.Finalizers, metav1.FinalizerOrphanDependents) {
		return p.removeFinalizer(ctx)
	}
	running, err := p.removeParts(ctx)
	if err != nil {
		return err
	}
	// A Function that never had pods has not subscribed, but a namesake may have.
	if subscription := render.Subscription(f); subscription != "" && f.Status.Written[statefulSetKind] != "" {
		v := failed("Paused", "the StatefulSet is paused, and goes on running")
		if !running {
			if v, err = p.cleanUp(ctx); err != nil {
				return err
			}
		}
		if v.severity == severityWaiting {
			before := f.Status.DeepCopy()
			setCondition(f, spokev1.CleanedUp, v)
			conclude(f, []verdict{v})
			return p.writeStatus(ctx, before)
		}
		if err := p.removeJob(ctx); err != nil {
			return err
		}
		if err := p.removeFinalizer(ctx); err != nil {
			return err
		}
		p.announce(subscription, v)
	}
	return p.removeFinalizer(ctx)
}

func (p *pass) removeFinalizer(ctx context.Context) error {
	if err := kube.RemoveFinalizer(ctx, p.GetClient(), p.function, spokev1.FunctionFinalizer); err != nil {
		return fmt.Errorf("removing the Function's finalizer: %w", err)
	}
	return nil
}

// removeParts sets a paused part free instead, or it would be collected with its
// owner. It reports whether the StatefulSet was such a one.
func (p *pass) removeParts(ctx context.Context) (running bool, _ error) {
	for _, part := range []part{p.vpa(nil), p.hpa(nil), p.statefulSet(nil), p.service(nil)} {
		paused, err := p.remove(ctx, part, p.GetAPIReader())
		if err == nil && paused != nil {
			running = running || part.kind == statefulSetKind
			if owners := part.obj.GetOwnerReferences(); slices.ContainsFunc(owners, p.isOwner) {
				part.obj.SetOwnerReferences(slices.DeleteFunc(owners, p.isOwner))
				err = p.GetClient().Update(ctx, part.obj)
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
func (p *pass) cleanUp(ctx context.Context) (verdict, error) {
	f := p.function
	grace := time.Duration(ptr.Deref(f.Spec.Pod.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	bound, began := grace+p.Settings.Functions.CleanupTimeout.Duration, time.Now()
	if c := meta.FindStatusCondition(f.Status.Conditions, spokev1.CleanedUp); c != nil {
		began = c.LastTransitionTime.Time
	}

	v, err := p.step(ctx)
	left := bound - time.Since(began)
	switch {
	case err == nil && v.severity != severityWaiting:
		return v, nil
	case left > 0:
		p.comeBack(left)
		return v, err
	case err != nil:
		v.message = err.Error()
	}
	return failed("Timeout", "after %s: %s", bound, v.message), nil
}

func (p *pass) step(ctx context.Context) (verdict, error) {
	pods, err := p.pods(ctx)
	if p.function.Status.Replicas, p.function.Status.ReadyReplicas, p.function.Status.DesiredReplicas = int32(len(pods)), 0, 0; err != nil || len(pods) > 0 {
		return waiting("Stopping", "waiting for %s to stop", text.Count(len(pods), "pod")), err
	}

	job := &batchv1.Job{ObjectMeta: p.meta(render.JobName(p.function.Name))}
	switch err := p.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(job), job); {
	case apierrors.IsNotFound(err):
		return p.startJob(ctx, job)
	case err != nil:
		return verdict{}, fmt.Errorf("reading the Job %s: %w", job.Name, err)
	case !p.owns(job):
		return failed(reasonConflict, "the Job %s exists, and Hubward did not make it", job.Name), nil
	case job.Annotations[ownerAnnotation] != string(p.function.UID):
		return waiting("CleaningUp", "removing the Job of an earlier Function"), p.delete(ctx, job)
	default:
		return judgeJob(job), nil
	}
}

func (p *pass) startJob(ctx context.Context, job *batchv1.Job) (_ verdict, err error) {
	f := p.function
	if job.Spec, err = render.Cleanup(f, p.Settings.Functions); err != nil {
		return failed("Invalid", "%v", err), nil
	}
	if err := p.confine(ctx, &job.Spec.Template.Spec); err != nil {
		return verdict{}, err
	}
	// Deleting a folder of manifests often takes the ConfigMap first.
	if c, err := p.readContent(ctx, referent{spokev1.ConfigMapReference, f.Spec.Pulsar.PulsarConfig}, content{}); err != nil {
		return verdict{}, err
	} else if !slices.Contains(c.keys, "webServiceURL") {
		return failed("ConfigMapMissing", "the ConfigMap %s is gone, or lacks the key webServiceURL", f.Spec.Pulsar.PulsarConfig), nil
	}

	job.Labels, job.Annotations = render.Labels(f.Name), map[string]string{ownerAnnotation: string(f.UID)}
	stamp.Set(job)
	switch err := p.GetClient().Create(ctx, job); {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return failed("Refused", "the namespace is being deleted"), nil
	case failures.IsRefusal(err):
		p.comeBack(pollInterval)
		return waiting(refusalReason(err.Error()), "the cluster refused the Job: %v", err), nil
	default:
		return judgeJob(job), err
	}
}

func judgeJob(job *batchv1.Job) verdict {
	for _, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && c.Type == batchv1.JobComplete {
			return ready("Removed", "")
		} else if c.Status == corev1.ConditionTrue && c.Type == batchv1.JobFailed {
			return failed("JobFailed", "the Job failed: %s", cmp.Or(c.Message, c.Reason))
		}
	}
	return waiting("CleaningUp", "the Job %s is removing the subscription, and has failed %s", job.Name, text.Count(job.Status.Failed, "time"))
}

func (p *pass) removeJob(ctx context.Context) error {
	job := &batchv1.Job{ObjectMeta: p.meta(render.JobName(p.function.Name))}
	_, err := p.remove(ctx, part{kind: "Job", obj: job}, p.GetAPIReader())
	return err
}

func (p *pass) announce(subscription string, v verdict) {
	events, subscription := p.GetEventRecorder(names.Manager), text.Line(subscription, 256)
	if v.severity == severityReady {
		events.Eventf(p.function, nil, corev1.EventTypeNormal, "SubscriptionRemoved", "CleanUp", "Removed the subscription %s", subscription)
		return
	}
	events.Eventf(p.function, nil, corev1.EventTypeWarning, "CleanupAbandoned", "CleanUp",
		"The subscription %s may remain; remove it with pulsar-admin: %s", subscription, text.Line(v.message, 640))
}
