package bench

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// drift times the repair of one object, from the start of the request that spoils it.
func (r *fleetRun) drift(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	spoke, name := r.spokes[0], series("single", 1)[0]
	configs, err := observe(ctx, spoke, &spokev1.RegistryConfig{})
	if err != nil {
		return err
	}
	edit := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"registries":[{"name":"rogue.example.com"}]}}`))
	var slowest float64
	for _, spoil := range []func(client.Object) error{
		func(obj client.Object) error { return spoke.Client.Delete(ctx, obj) },
		func(obj client.Object) error { return spoke.Client.Patch(ctx, obj, edit) },
	} {
		var took []float64
		for range r.Samples {
			rest(ctx, gap)
			right, _ := configs.get(name)
			repaired := func(c *spokev1.RegistryConfig) bool {
				return (c.UID != right.UID || c.Generation > right.Generation) && equality.Semantic.DeepEqual(c.Spec, right.Spec)
			}
			start := time.Now()
			if err := spoil(right.DeepCopy()); err != nil {
				return err
			}
			if err := configs.await(ctx, repaired, name); err != nil {
				return err
			}
			took = append(took, since(start))
		}
		slowest = max(slowest, median(took))
	}
	r.Drift = slowest
	return nil
}
