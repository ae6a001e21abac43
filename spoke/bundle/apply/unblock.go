package apply

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/kube"
)

// unblock deletes the pod on which a StatefulSet is stuck, if the last inspection found one and
// it has not changed since. Its claims stay.
func (s *Set) unblock(ctx context.Context, it *item) {
	pod := it.stuck
	if it.stuck = nil; pod == nil || it.problem != nil {
		return
	}
	log.FromContext(ctx).Info("Deleting an outdated pod that is not ready", "pod", pod.Name, "of", it.String())
	err := s.Typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion},
	})
	if err != nil && !kube.Outdated(err) {
		it.health.Message = "delete its outdated pod, which the spoke could not: " + err.Error()
	}
}
