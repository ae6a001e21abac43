package buyer

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/discovery/internal/hubclient"
)

// endNoteLabel holds a contract's name, on an empty ConfigMap in the spoke's
// namespace that says to end it. It is a stored format.
const endNoteLabel = "hubward.dev/ended-contract"

func endNoteName(contract string) string { return names.Joined("ended", contract) }

// endOrLeaveNote ends a contract, or leaves a note to do so once the hub is back. A
// missing Reservation would not do as that note: absence is never deletion.
func (b *buyer) endOrLeaveNote(ctx context.Context, contract string) error {
	if b.cluster.Settings.Hub.Address == "" || b.end(ctx, contract) == nil {
		return nil
	}
	note := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: b.cluster.Namespace, Name: endNoteName(contract), Labels: map[string]string{endNoteLabel: contract},
	}}
	if err := b.client.Create(ctx, note); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("noting that the contract %s must end: %w", contract, err)
	}
	return nil
}

func (b *buyer) syncEndNote(ctx context.Context, note *corev1.ConfigMap) (time.Duration, error) {
	contract := note.Labels[endNoteLabel]
	if note.Name != endNoteName(contract) {
		return 0, nil // It is a copy.
	}
	if err := b.end(ctx, contract); err != nil {
		return hubclient.Retry(err), nil
	}
	return 0, kube.Delete(ctx, b.client, note)
}

func (b *buyer) end(ctx context.Context, contract string) error {
	if _, err := hubclient.Call(ctx, b.hub, linkv1.MarketServiceClient.End, &linkv1.EndRequest{Name: contract}); status.Code(err) != codes.NotFound {
		return err
	}
	return nil
}
