package dashboard

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/hubward/hubward/cli/nodes"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
)

// nodesTimeout is short, because a browser has only six connections to the dashboard.
const nodesTimeout = 15 * time.Second

// viewNodes asks a cluster for its nodes, as the user. The hub has only their counts.
func viewNodes(ctx context.Context, hub *rest.Config, cluster string) nodesView {
	view := nodesView{Cluster: cluster, Nodes: []nodes.Node{}}
	ctx, cancel := context.WithTimeout(ctx, nodesTimeout)
	defer cancel()
	err := remote.CheckAccess(ctx, hub)
	if err == nil {
		var found []nodes.Node
		found, err = remote.AskOne(ctx, remote.Clusters{Hub: hub, Timeout: nodesTimeout}, cluster, nodes.Question(labels.Everything()))
		view.Nodes = append(view.Nodes, found...)
	}
	switch {
	case err == nil:
		return view
	case errors.Is(err, remote.ErrOff):
		view.Problem = "off"
	case apierrors.IsForbidden(err):
		view.Problem = "forbidden"
	default:
		view.Problem = "unanswered"
	}
	view.Message = output.Line(err.Error())
	return view
}
