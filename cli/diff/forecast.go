package diff

import (
	"context"
	"fmt"
	"io"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/names"
)

// forecast is the hub as it is, and as it would be.
type forecast struct {
	now   *fleet.Model
	after *placement.Catalog
	brake rollout.Brake
}

func newForecast(ctx context.Context, hub fleet.Hub, proposed []client.Object, notes io.Writer) (*forecast, error) {
	now, err := fleet.Read(ctx, hub)
	if err != nil {
		return nil, err
	}
	if _, err := now.ReadInputs(ctx, hub, proposed...); err != nil {
		return nil, err
	}
	for _, warning := range now.Warnings {
		fmt.Fprintln(notes, warning)
	}
	return &forecast{now: now, after: now.CatalogWith(proposed), brake: readBrake(ctx, hub)}, nil
}

// readBrake returns the chart's thresholds, or failing that, the defaults.
func readBrake(ctx context.Context, hub fleet.Hub) rollout.Brake {
	brake, settings := rollout.DefaultBrake, &corev1.ConfigMap{}
	_ = hub.Get(ctx, client.ObjectKey{Namespace: hub.Namespace, Name: names.HubConfigMap}, settings)
	for key, threshold := range map[string]*int{"brake.percent": &brake.Percent, "brake.clusters": &brake.Clusters} {
		if n, err := strconv.Atoi(settings.Data[key]); err == nil {
			*threshold = n
		}
	}
	return brake
}
