// Package providertest simulates an engaged cluster for unit tests of reconcilers.
package providertest

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/provider"
)

// NewClientBuilder returns a builder of fake clients that know the spoke's kinds.
func NewClientBuilder() *fake.ClientBuilder {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(spokev1.AddToScheme(scheme))
	builder := fake.NewClientBuilder().WithScheme(scheme)
	for _, kind := range kinds.All {
		builder.WithStatusSubresource(kind.New())
	}
	return builder
}

// NewCluster returns a cluster whose cache and API server are both c. It has no
// informers, and drops events.
func NewCluster(c client.Client) *provider.Cluster {
	return &provider.Cluster{Cluster: fakeCluster{client: uidClient{c}}, Name: "test", Namespace: names.Spoke}
}

type fakeCluster struct {
	cluster.Cluster

	client client.Client
}

func (c fakeCluster) GetClient() client.Client    { return c.client }
func (c fakeCluster) GetAPIReader() client.Reader { return c.client }
func (c fakeCluster) GetScheme() *runtime.Scheme  { return c.client.Scheme() }

func (fakeCluster) GetEventRecorder(string) recorder.EventRecorder { return &events.FakeRecorder{} }

// uidClient gives a new object the UID and generation that an API server would.
type uidClient struct{ client.Client }

func (c uidClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	obj.SetUID(uuid.NewUUID())
	obj.SetGeneration(1)
	return c.Client.Create(ctx, obj, opts...)
}
