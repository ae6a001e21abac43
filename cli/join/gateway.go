package join

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/internal/wake"
)

// publishTimeout is twice as long as an earlier leader's Lease lasts.
const publishTimeout = 30 * time.Second

// awaitGateway is inspect.FindGateway, but waits for a hub that has just started to elect
// the leader that publishes its CA.
func awaitGateway(ctx context.Context, hub client.Reader, namespace, address string) (inspect.Gateway, error) {
	for deadline := time.Now().Add(publishTimeout); ; wake.Sleep(ctx, pollInterval) {
		if g, err := inspect.FindGateway(ctx, hub, namespace, address); !errors.Is(err, inspect.ErrUnpublished) || time.Now().After(deadline) {
			return g, err
		}
	}
}
