package diff

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/names"
)

// forecast is the hub as it is, and as it would be.
type forecast struct {
	before, after *placement.Catalog
	brake         rollout.Brake
	hub           liveness.Status

	// entries are what each cluster last reported.
	entries map[string]map[names.Digest]report.Entry
}

func newForecast(ctx context.Context, hub fleet.Hub, hubNamespace string, proposed []client.Object, notes io.Writer) (*forecast, error) {
	snapshot, err := fleet.Read(ctx, hub)
	if err != nil {
		return nil, err
	}
	live, err := snapshot.Inputs(ctx, hub, hubNamespace, proposed...)
	if err != nil {
		return nil, err
	}
	for _, note := range snapshot.Unread {
		fmt.Fprintln(notes, note)
	}
	f := &forecast{
		before: placement.NewCatalog(hubNamespace), after: placement.NewCatalog(hubNamespace),
		hub: snapshot.Hub, brake: readBrake(ctx, hub, hubNamespace), entries: map[string]map[names.Digest]report.Entry{},
	}
	for name, r := range snapshot.Reports {
		if f.entries[name], err = report.Entries(&r); err != nil {
			return nil, err
		}
	}
	f.before.Add(live.Objects...)
	f.after.Add(slices.Concat(live.Objects, proposed)...)
	return f, nil
}

// readBrake returns the chart's thresholds, or failing that, the defaults.
func readBrake(ctx context.Context, hub client.Reader, namespace string) rollout.Brake {
	brake, settings := rollout.DefaultBrake, &corev1.ConfigMap{}
	_ = hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.HubConfigMap}, settings)
	for key, threshold := range map[string]*int{"brake.percent": &brake.Percent, "brake.clusters": &brake.Clusters} {
		if n, err := strconv.Atoi(settings.Data[key]); err == nil {
			*threshold = n
		}
	}
	return brake
}
