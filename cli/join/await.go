package join

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/internal/names"
)

const pollInterval = 500 * time.Millisecond

// await returns once the cluster is connected by a stream whose ID is not outdated.
// Meanwhile it prints what the connection waits for.
func (r request) await(ctx context.Context, s state, outdated string) error {
	last := inspect.Problem{Cause: "the clusters have not answered", Fix: "allow more time with --timeout"}
	err := wait.PollUntilContextTimeout(ctx, pollInterval, r.timeout, true, func(ctx context.Context) (bool, error) {
		problem, err := r.whyNotConnected(ctx, s, outdated)
		if err != nil {
			if deadline, _ := ctx.Deadline(); ctx.Err() != nil || time.Until(deadline) < pollInterval {
				return false, nil //nolint:nilerr // The call that the deadline cuts short must not hide the cause.
			}
			problem = &inspect.Problem{Cause: err.Error(), Fix: "see whether you can read both clusters"}
		}
		if problem != nil && *problem != last {
			last = *problem
			r.Progress("Waiting: " + last.Cause)
		}
		return problem == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s has not connected: %s\nFix: %s\nThe spoke stays installed and keeps trying. It is safe to run this command again", s.name, last.Cause, last.Fix)
	}
	return nil
}

// whyNotConnected returns the first problem that keeps the cluster from connecting, or
// nil.
func (r request) whyNotConnected(ctx context.Context, s state, outdated string) (*inspect.Problem, error) {
	// The Spoke of a hub that has stopped may still say Connected.
	if hub, err := r.Hub.Liveness.Check(ctx); err != nil {
		return nil, err
	} else if hub.Stopped() {
		return &inspect.Problem{Cause: hub.Message, Fix: hub.Fix}, nil
	}
	key := client.ObjectKey{Namespace: s.release.Namespace, Name: names.Spoke}
	if problem, err := inspect.Controller(ctx, s.cluster, key); problem != nil || err != nil {
		return problem, err
	}
	identity, err := inspect.ReadIdentity(ctx, s.cluster, key.Namespace)
	if err != nil {
		return nil, err
	}
	spoke := &hubv1.Spoke{}
	if err := r.Hub.Get(ctx, client.ObjectKey{Name: s.name}, spoke); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	problem := &inspect.Problem{
		Cause: "the spoke has not reached the hub",
		Fix:   "see that the cluster can reach the gateway, or name another with --address; hubward doctor checks both sides",
	}
	if identity.PinnedBy(spoke) && isConnected(spoke) {
		if id, err := stream(ctx, r.Hub, s.name); err != nil || id != outdated {
			return nil, err
		}
	} else if c := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition); c != nil && identity.PinnedBy(spoke) {
		problem.Cause = "the hub says: " + c.Message
	}

	configMap := &corev1.ConfigMap{}
	if err := s.cluster.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: names.SpokeConfigMap}, configMap); err != nil {
		return nil, err
	}
	lastError, err := inspect.LastConnectionError(ctx, s.cluster, configMap)
	if lastError != "" {
		problem.Cause = "the spoke says: " + lastError
	}
	return problem, err
}
