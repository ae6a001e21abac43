package diff

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// forecast is the hub as it is, and as it would be.
type forecast struct {
	now   *fleet.Model
	after *placement.Catalog
	brake rollout.Brake

	// braked is nil unless some Spoke is proposed.
	braked *placement.Catalog

	// picks has what the hub would decide for each policy that has placement.pick.
	picks map[kinds.Key]hubv1.Picks

	// These are for bundles. shared has the Secrets that would be shared, without their content.
	shared  *render.Shared
	sources *sources
	scopes  *scopes
}

func newForecast(ctx context.Context, hub fleet.Hub, proposed []client.Object, secrets map[client.ObjectKey]*corev1.Secret, notes io.Writer) (*forecast, error) {
	for _, obj := range proposed {
		if _, isPolicy := obj.(hubv1.Policy); isPolicy {
			hub.Own = cmp.Or(obj.GetNamespace(), hub.Own)
		}
	}
	now, err := fleet.Read(ctx, hub)
	if err != nil {
		return nil, err
	}
	for _, obj := range proposed {
		if policy, ok := obj.(hubv1.Policy); ok {
			if err := now.CheckListed(kinds.OfPolicy(policy)); err != nil {
				return nil, err
			}
			if now.Tenant != "" && policy.GetNamespace() != now.Tenant {
				return nil, fmt.Errorf("the files have policies in both %s and %s, and you see one namespace at a time; run this for each", policy.GetNamespace(), now.Tenant)
			}
		}
	}
	if _, err := now.ReadInputs(ctx, hub, proposed...); err != nil {
		return nil, err
	}
	for _, warning := range now.Warnings {
		fmt.Fprintln(notes, warning)
	}
	f := &forecast{
		now: now, after: now.CatalogWith(proposed), brake: ptr.Deref(now.Brake, readBrake(ctx, hub)),
		shared: now.SharedSecretsWith(proposed), sources: newSources(ctx, hub, secrets, notes),
		scopes: &scopes{mapper: hub.RESTMapper(), known: map[schema.GroupKind]bool{}},
	}
	f.checkLabels(proposed)
	f.picks = now.ForecastPicks(f.after)
	return f, nil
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
