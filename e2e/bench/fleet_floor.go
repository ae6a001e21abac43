package bench

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
)

const (
	// floorWriters is how many writes the floor has under way on each API server.
	floorWriters = 4

	// floorRounds is how often the floor is measured. The fastest round stands, since
	// a slow floor flatters every ratio.
	floorRounds = 3
)

// floor writes the same objects straight to the spokes' API servers. It comes
// last, when they are warm, and no controller runs and nothing watches.
func (r *fleetRun) floor(ctx context.Context) error {
	r.hub.Hub().Stop()
	for _, spoke := range r.spokes {
		spoke.Spoke().Stop()
	}
	for _, round := range series("floor", floorRounds) {
		rest(ctx, afterglow)
		if err := errors.Join(r.floorSingly(ctx, round), r.floorConfigMaps(ctx, round), r.floorBurst(ctx, round)); err != nil {
			return err
		}
	}
	return nil
}

func (r *fleetRun) floorSingly(ctx context.Context, round string) error {
	var (
		took  []float64
		spent []Profile
		cpu   = r.meterServers()
	)
	for _, name := range series("single-"+round, warmUps+r.Samples) {
		rest(ctx, gap)
		start := cpu.start()
		err := parallel(ctx, r.Spokes, r.Spokes, func(ctx context.Context, i int) error {
			return r.spokes[i].Client.Create(ctx, configOf(name))
		})
		if err != nil {
			return err
		}
		took, spent = append(took, since(start)), append(spent, cpu.read())
	}
	if floor := median(took[warmUps:]); r.Floor == 0 || floor < r.Floor {
		r.Floor, r.Profiles.Floor = floor, mean(spent[warmUps:])
	}
	return cpu.err
}

func (r *fleetRun) floorBurst(ctx context.Context, round string) error {
	rest(ctx, gap)
	names, pairs, cpu := series("burst-"+round, r.Burst), float64(r.Burst*r.Spokes), r.meterServers()
	start := cpu.start()
	err := parallel(ctx, r.Spokes, r.Spokes, func(ctx context.Context, i int) error {
		api := r.spokes[i].Client
		return parallel(ctx, len(names), floorWriters, func(ctx context.Context, j int) error {
			config := configOf(names[j])
			if err := api.Create(ctx, config); err != nil {
				return err
			}
			config.Status.ObservedGeneration = config.Generation
			kube.MarkReady(config, "NoNodeSelected", "no node is selected")
			return api.Status().Update(ctx, config)
		})
	})
	if rate := pairs / since(start); err == nil && rate > r.FloorRate {
		r.FloorRate, r.Profiles.FloorBurst = rate, cpu.read().over(pairs)
	}
	return errors.Join(err, cpu.err)
}

func configOf(name string) *spokev1.RegistryConfig {
	return &spokev1.RegistryConfig{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: registries(name)}
}
