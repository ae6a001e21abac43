package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/deals"
)

const (
	// tradersPerCluster together ask for more than a cluster has free.
	tradersPerCluster = 3

	// notice is how long a contract runs on after its Allocation is deleted.
	notice = 5 * time.Second
)

var (
	// ownPod takes this much of each cluster. Solvers ask for whole CPUs, so the half that it leaves
	// covers the agents.
	ownPod = deals.Size{MilliCPU: 5500, MemoryMiB: 1024}

	// Both Flavors of a cluster lend all of its nodes. The cheap one has a limit.
	flavorPrices = map[string]string{"cheap": "0.01", "dear": "0.02"}
	flavorLimits = map[string]deals.Size{"cheap": {MilliCPU: 5000, MemoryMiB: 8192}}
)

// market is the run's part in the market. Every cluster both lends and buys.
type market struct {
	traders []*trader

	// edits counts those of Solvers.
	edits atomic.Int32

	mu  sync.Mutex
	log deals.Log

	// hubLost is when the hub was last destroyed.
	hubLost time.Time
}

func (m *market) note(change func(*deals.Log)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.log)
}

func sizeOf(list corev1.ResourceList) deals.Size {
	return deals.Size{MilliCPU: list.Cpu().MilliValue(), MemoryMiB: list.Memory().Value() >> 20}
}

func listOf(size deals.Size) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(size.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(size.MemoryMiB<<20, resource.BinarySI),
	}
}

// openMarket gives each cluster a pod of its own, its Flavors and its traders.
func (r *run) openMarket(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := r.spokes[0].Client.List(ctx, &nodes); err != nil { // Every cluster has the same.
		return err
	}
	free := deals.Size{MilliCPU: -ownPod.MilliCPU, MemoryMiB: -ownPod.MemoryMiB}
	for _, node := range nodes.Items {
		size := sizeOf(node.Status.Allocatable)
		free.MilliCPU, free.MemoryMiB = free.MilliCPU+size.MilliCPU, free.MemoryMiB+size.MemoryMiB
	}
	r.market.log = deals.Log{Free: free, Limits: flavorLimits, Deleted: map[string]time.Time{}, Moved: map[string][]time.Time{}}

	var errs []error
	for _, s := range r.spokes {
		errs = append(errs, s.Client.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "own"},
			Spec: corev1.PodSpec{NodeName: nodeNames[0], Containers: []corev1.Container{
				{Name: "work", Image: "work", Resources: corev1.ResourceRequirements{Requests: listOf(ownPod)}},
			}},
		}))
		for name, amount := range flavorPrices {
			flavor := &spokev1.Flavor{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spokev1.FlavorSpec{Price: euros(amount), Notice: &metav1.Duration{Duration: notice}}}
			if limit, limited := flavorLimits[name]; limited {
				flavor.Spec.Limit = listOf(limit)
			}
			errs = append(errs, s.Client.Create(ctx, flavor))
		}
		for i := range tradersPerCluster {
			r.market.traders = append(r.market.traders, &trader{spoke: s, name: fmt.Sprintf("%s-%c", s.Name, 'a'+i), steady: i == 0})
		}
	}
	return errors.Join(errs...)
}

func euros(amount string) *spokev1.Price { return &spokev1.Price{Amount: amount, Currency: "EUR"} }

// closeMarket deletes every Solver. If a restore of the hub has lost a Contract or its end, the contract
// would run until it expires, as the manual says, so its provider ends it.
func (r *run) closeMarket(ctx context.Context) error {
	for _, t := range r.market.traders {
		if err := r.deleteSolver(ctx, t); err != nil {
			return err
		}
	}
	for _, s := range r.spokes {
		var allocations spokev1.AllocationList
		if err := s.Client.List(ctx, &allocations); err != nil {
			return err
		}
		for _, a := range allocations.Items {
			var stood bool
			r.market.note(func(l *deals.Log) { stood = l.Stands(l.Deal(a.Name), r.market.hubLost) })
			if a.Status.Phase.IsFinal() || (stood && r.hub.Load().Client.Get(ctx, client.ObjectKeyFromObject(&a), &hubv1.Contract{}) == nil) {
				continue
			}
			if err := r.deleteAllocation(ctx, s, a.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// insist repeats a call until it succeeds, whatever is down meanwhile.
func insist(ctx context.Context, what string, call func(context.Context) error) error {
	var last error
	err := await(ctx, what, func() bool {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		last = call(ctx)
		return last == nil
	})
	return errors.Join(err, last)
}
