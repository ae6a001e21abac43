package attempt

import (
	"context"
	"fmt"
	"math"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The tasks of hubward-engine. The old version runs the first, and the new one the second.
const (
	UpgradeTask = "upgrade"
	ExportTask  = "export-chart"
)

const (
	// IDVariable gives a task the ID of its attempt.
	IDVariable = "HUBWARD_ATTEMPT"

	// RevisionAnnotation is the Helm revision that rendered the PodTemplate.
	RevisionAnnotation = "hubward.dev/release-revision"

	// keepFinished is how many seconds a Job stays for its log.
	keepFinished = 24 * 60 * 60

	// maxRestarts is when a container is taken to crash for good.
	maxRestarts = 3
)

// Template reads the chart's PodTemplate, which has one container.
func Template(ctx context.Context, api client.Reader, namespace string) (*corev1.PodTemplate, error) {
	template := &corev1.PodTemplate{}
	if err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: Name}, template); err != nil {
		return nil, fmt.Errorf("reading the spoke chart's PodTemplate %s: %w", Name, err)
	}
	return template, nil
}

func ownedBy(template *corev1.PodTemplate) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "PodTemplate", Name: template.Name, UID: template.UID}}
}

// JobName returns the name of the Job that runs a task.
func (a Attempt) JobName(task string) string { return "hubward-spoke-" + task + "-" + a.ID }

// Job returns a Job that runs a task in an image. It never gives up, and no SpokeUpgrade owns
// it, because a release that is half upgraded must be finished or rolled back.
func (a Attempt) Job(template *corev1.PodTemplate, task, image string) *batchv1.Job {
	pod := *template.Template.DeepCopy()
	container := &pod.Spec.Containers[0]
	// With no patience, the kubelet's back-off paces the retries.
	container.Image, container.Args = image, []string{task, "--namespace=" + template.Namespace, "--patience=0s"}
	container.Env = append(container.Env, corev1.EnvVar{Name: IDVariable, Value: a.ID})
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: template.Namespace, Name: a.JobName(task), OwnerReferences: ownedBy(template)},
		Spec:       batchv1.JobSpec{Template: pod, BackoffLimit: new(int32(math.MaxInt32 - 1)), TTLSecondsAfterFinished: new(int32(keepFinished))},
	}
}

// Pods returns the pods of the Job that runs a task.
func (a Attempt) Pods(ctx context.Context, api client.Reader, namespace, task string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := api.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{batchv1.JobNameLabel: a.JobName(task)}); err != nil {
		return nil, fmt.Errorf("listing the pods of the Job %s: %w", a.JobName(task), err)
	}
	return pods.Items, nil
}

// Tag returns an image's tag, without any digest.
func Tag(image string) string {
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return tag
}

// PodProblem says why one of the pods does not work, if any does not, and whether it keeps crashing.
func PodProblem(pods []corev1.Pod) (problem string, crashing bool) {
	if len(pods) == 0 {
		return "it has no pod; see the events in its namespace", false
	}
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				problem = fmt.Sprintf("the pod %s cannot be scheduled: %s", pod.Name, condition.Message)
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			switch waiting := container.State.Waiting; {
			case container.RestartCount >= maxRestarts:
				return fmt.Sprintf("the pod %s keeps crashing%s", pod.Name, lastWords(container)), true
			case waiting != nil:
				problem = strings.TrimSuffix(fmt.Sprintf("the pod %s is in %s: %s", pod.Name, waiting.Reason, waiting.Message), ": ")
			}
		}
	}
	return problem, false
}

// lastWords returns the last line of a container that has ended. The pod goes with a rollback, and its log too.
func lastWords(container corev1.ContainerStatus) string {
	ended := container.LastTerminationState.Terminated
	if ended == nil {
		return ""
	}
	message := strings.TrimSpace(ended.Message)
	return strings.TrimSuffix(fmt.Sprintf(" (%s, exit code %d): %s", ended.Reason, ended.ExitCode, message[strings.LastIndex(message, "\n")+1:]), ": ")
}
