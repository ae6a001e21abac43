package status

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/hubward/hubward/hub/reports"
	"github.com/hubward/hubward/internal/fleet/pick"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// memory is an API server whose every write is in the catalog at once. Names are unique across its namespaces.
type memory struct {
	client.Client

	catalog *placement.Catalog
	objects map[string]client.Object
	version int

	// patching guards the only writes that the leader makes concurrently.
	patching sync.Mutex
}

func idOf(obj client.Object) string { return fmt.Sprintf("%T %s", obj, obj.GetName()) }

func (m *memory) Create(ctx context.Context, obj client.Object, _ ...client.CreateOption) error {
	obj.SetUID(uuid.NewUUID())
	obj.SetCreationTimestamp(metav1.Now())
	return m.Update(ctx, obj)
}

func (m *memory) Update(_ context.Context, obj client.Object, _ ...client.UpdateOption) error {
	m.version++
	obj.SetResourceVersion(strconv.Itoa(m.version))
	m.objects[idOf(obj)] = obj.DeepCopyObject().(client.Object)
	m.catalog.Add(m.objects[idOf(obj)])
	return nil
}

func (m *memory) Patch(ctx context.Context, obj client.Object, _ client.Patch, _ ...client.PatchOption) error {
	m.patching.Lock()
	defer m.patching.Unlock()
	return m.Update(ctx, obj)
}

func (m *memory) Status() client.SubResourceWriter {
	return interceptor.NewClient(nil, interceptor.Funcs{
		SubResourcePatch: func(ctx context.Context, _ client.Client, _ string, obj client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
			return m.Update(ctx, obj)
		},
	}).Status()
}

func (m *memory) Delete(_ context.Context, obj client.Object, _ ...client.DeleteOption) error {
	delete(m.objects, idOf(obj))
	m.catalog.Set(obj, true)
	return nil
}

// Get serves only the version of a policy.
func (m *memory) Get(_ context.Context, name client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	for _, kind := range kinds.All {
		if policy := m.catalog.Policy(kinds.Key{Kind: kind.Name, Namespace: name.Namespace, Name: name.Name}); policy != nil {
			obj.SetResourceVersion(policy.Object.GetResourceVersion())
		}
	}
	return nil
}

// List serves only the ControllerRevisions.
func (m *memory) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	revisions := list.(*appsv1.ControllerRevisionList)
	for _, obj := range m.objects {
		if stored, ok := obj.(*appsv1.ControllerRevision); ok {
			revisions.Items = append(revisions.Items, *stored)
		}
	}
	return nil
}

// newLeader returns one that knows only what is stored. It has no reports yet, and nothing wakes it.
func (m *memory) newLeader() *policyReconciler {
	m.catalog = placement.NewCatalog("hub")
	m.catalog.Add(slices.Collect(maps.Values(m.objects))...)
	synced, queue, reported := func(context.Context, time.Time) error { return nil }, workqueue.NewTypedDelayingQueue[kinds.Key](), &reports.Store{}
	queue.ShutDown()
	r := &policyReconciler{
		client: m, api: m, events: &events.FakeRecorder{}, brake: rollout.DefaultBrake, catalog: m.catalog, queue: queue,
		reports: reported, picker: pick.NewPicker(m.catalog, reported.Of, time.Now()), policies: map[names.Digest]*policyState{}, contracts: map[kinds.Key][]string{},
		waitForRevisions: synced, waitForAll: synced, leaderSince: time.Now(), delayed: sets.New[kinds.Key](),
	}
	m.catalog.Listen(r)
	reported.Listen(r.reportChanged)
	return r
}
