package inspect

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Problem is why something does not work, or not yet, and what to do.
type Problem struct {
	Cause, Fix string
}

// Controller says why a chart's Deployment has not rolled out. It returns nil once it has.
func Controller(ctx context.Context, c client.Reader, key client.ObjectKey) (*Problem, error) {
	deployment := &appsv1.Deployment{}
	if err := c.Get(ctx, key, deployment); apierrors.IsNotFound(err) {
		return &Problem{"there is no Deployment " + key.String(), "run helm upgrade, which makes it again unless controller.enabled is false"}, nil
	} else if err != nil {
		return nil, err
	}
	wanted, status := ptr.Deref(deployment.Spec.Replicas, 1), deployment.Status
	if wanted == 0 {
		return &Problem{"the Deployment " + key.String() + " is scaled to zero", "set the chart's replicas to 1 or more"}, nil
	}
	if status.ObservedGeneration == deployment.Generation && status.Replicas == wanted && status.UpdatedReplicas == wanted && status.ReadyReplicas == wanted {
		return nil, nil
	}
	for _, condition := range status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return &Problem{"its pods are refused: " + condition.Message, "change the quota or the admission rule that this names, or the chart's values"}, nil
		}
	}
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
		return nil, err
	}
	for i := range pods.Items {
		if problem := podProblem(&pods.Items[i]); problem != nil {
			return problem, nil
		}
	}
	return &Problem{
		fmt.Sprintf("%d of %d pods are ready and up to date", min(status.ReadyReplicas, status.UpdatedReplicas), wanted),
		fmt.Sprintf("see: kubectl -n %s describe pods -l %s=%s", key.Namespace, chartLabel, key.Name),
	}, nil
}

func podProblem(pod *corev1.Pod) *Problem {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return &Problem{"no node takes the pod " + pod.Name + ": " + condition.Message, "add a node, or change the chart's resources, nodeSelector or tolerations"}
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		switch waiting := container.State.Waiting; {
		case waiting == nil, waiting.Reason == "ContainerCreating" && waiting.Message == "":
		case strings.Contains(waiting.Reason, "Image"):
			return &Problem{
				fmt.Sprintf("the image %s cannot be pulled: %s", container.Image, waiting.Message),
				"correct the chart's image.repository and image.tag (hubward join has --image-prefix and --image-tag), or set imagePullSecrets",
			}
		default:
			cause := waiting.Message
			if last := container.LastTerminationState.Terminated; last != nil {
				cause = strings.TrimSpace(last.Reason + " " + lastLine(last.Message))
			}
			return &Problem{
				fmt.Sprintf("the pod %s is in %s: %s", pod.Name, waiting.Reason, cause),
				fmt.Sprintf("see: kubectl -n %s logs %s", pod.Namespace, pod.Name),
			}
		}
	}
	return nil
}

func lastLine(log string) string {
	log = strings.TrimSpace(log)
	return log[strings.LastIndex(log, "\n")+1:]
}
