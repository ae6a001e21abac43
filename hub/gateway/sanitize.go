package gateway

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// maxCount is twenty times the nodes that Kubernetes supports, and keeps a
// fleet's sums within an int32.
const maxCount = 100_000

// sanitize returns a copy of what a spoke claims that is bounded in size, and
// safe to store and to print.
func sanitize(claimed *linkv1.ObjectStatus) (*linkv1.ObjectStatus, error) {
	key := wire.KeyOf(claimed.GetKey())
	if key.Kind == "" || key.Name == "" ||
		key.Kind != text.Line(key.Kind, wire.MaxWordBytes) ||
		key.Namespace != text.Line(key.Namespace, wire.MaxWordBytes) ||
		key.Name != text.Line(key.Name, wire.MaxNameBytes) {
		return nil, status.Errorf(codes.InvalidArgument, "%q cannot name an object", text.Line(key.String(), wire.MaxNameBytes))
	}

	object := &linkv1.ObjectStatus{Key: wire.Key(key), Hash: claimed.GetHash(), State: claimed.GetState(), Orphaned: claimed.GetOrphaned()}
	if _, known := linkv1.State_name[int32(object.GetState())]; !known || object.GetState() == linkv1.State_STATE_UNSPECIFIED {
		object.State = linkv1.State_STATE_PROGRESSING
	}
	for _, cause := range first(claimed.GetCauses(), wire.MaxCauses) {
		object.Causes = append(object.Causes, wire.Cause(cause.GetNode(), cause.GetReason(), cause.GetMessage()))
	}
	for _, node := range first(claimed.GetProgressingNodes(), wire.MaxProgressingNodes) {
		object.ProgressingNodes = append(object.ProgressingNodes, text.Line(node, wire.MaxNameBytes))
	}
	clamp := func(n int32) int32 { return min(max(n, 0), maxCount) }
	for _, count := range first(claimed.GetNodes(), wire.MaxRuntimes) {
		object.Nodes = append(object.Nodes, &linkv1.NodeCount{
			Runtime:     text.Line(count.GetRuntime(), wire.MaxWordBytes),
			Ready:       clamp(count.GetReady()),
			Progressing: clamp(count.GetProgressing()),
			Failed:      clamp(count.GetFailed()),
			Unsupported: clamp(count.GetUnsupported()),
			Outranked:   clamp(min(count.GetOutranked(), count.GetReady())),
		})
	}
	if replicas := claimed.GetReplicas(); replicas != nil {
		object.Replicas = &linkv1.ReplicaCount{Desired: clamp(replicas.GetDesired()), Ready: clamp(replicas.GetReady())}
	}
	object.Savings = wire.BoundSavings(claimed.GetSavings())
	object.Contents = wire.BoundContents(claimed.GetContents())
	return object, nil
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }
