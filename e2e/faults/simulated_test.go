package faults_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/link"
)

// simulate runs the real link for clusters that are simulated, all with one token,
// until the spec ends. It returns their names.
func simulate(ctx context.Context, prefix string, count int32) (names []string) {
	GinkgoHelper()
	_, secret := declareToken(ctx, prefix+"-*", count)
	pin, err := invitedPin(ctx)
	Expect(err).NotTo(HaveOccurred())

	var running sync.WaitGroup
	life, end := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	DeferCleanup(func(ctx context.Context) error {
		end()
		running.Wait()
		return hub.Client.DeleteAllOf(ctx, &hubv1.Spoke{}, client.MatchingLabels{"group": prefix})
	})
	for i := range count {
		cluster, api := &emptyCluster{changed: wire.NewPending()}, &oneSecret{}
		l := &link.Link{
			Name: fmt.Sprint(prefix, "-", i), ProcessID: rand.Text(),
			Hub:   settings.Hub{Address: hub.GatewayAddress(), CAPin: pin, ServerName: guest.GatewayName},
			Store: cluster, Market: cluster, Meter: cluster, Client: api, API: api,
			Token:             func(context.Context) string { return secret },
			KubernetesVersion: func(context.Context) string { return "simulated" },
			Warn:              func(message string) { GinkgoWriter.Println(message) },
		}
		running.Go(func() { l.Run(life) })
		names = append(names, l.Name)
	}
	return names
}

// oneSecret stands in for an API server that has only the identity.
type oneSecret struct {
	client.Client

	identity *corev1.Secret
}

func (c *oneSecret) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if c.identity == nil {
		return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	c.identity.DeepCopyInto(into.(*corev1.Secret))
	return nil
}

func (c *oneSecret) Create(ctx context.Context, obj client.Object, _ ...client.CreateOption) error {
	return c.Update(ctx, obj)
}

func (c *oneSecret) Update(_ context.Context, obj client.Object, _ ...client.UpdateOption) error {
	c.identity = obj.(*corev1.Secret).DeepCopy()
	return nil
}

// emptyCluster holds and offers nothing.
type emptyCluster struct{ changed *wire.Pending }

func (*emptyCluster) Apply(*linkv1.Apply)                   {}
func (*emptyCluster) Renew(*linkv1.Renew)                   {}
func (*emptyCluster) Keep(kinds.Key, bool)                  {}
func (*emptyCluster) Withdraw(kinds.Key, bool)              {}
func (*emptyCluster) Answered()                             {}
func (*emptyCluster) Keys() []kinds.Key                     { return nil }
func (*emptyCluster) Status(kinds.Key) *linkv1.ObjectStatus { return nil }
func (c *emptyCluster) Changed() *wire.Pending              { return c.changed }

func (*emptyCluster) Offers(context.Context) (*linkv1.Offers, error)  { return &linkv1.Offers{}, nil }
func (*emptyCluster) OffersChanged() <-chan struct{}                  { return nil }
func (*emptyCluster) Serve(context.Context, grpc.ClientConnInterface) {}

func (*emptyCluster) Capacity(context.Context) (*linkv1.Capacity, error) { return nil, nil }
func (*emptyCluster) Due() <-chan struct{}                               { return nil }
