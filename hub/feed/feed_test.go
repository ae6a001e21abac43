package feed

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// listingHub is a hub, as far as a Feed that has synced can tell.
type listingHub struct {
	cluster.Cluster

	api listing
}

func (h listingHub) GetAPIReader() client.Reader { return h.api }

func TestAListFollowsAnotherLaterTheLongerItIs(t *testing.T) {
	proofs := map[string]func(*Feed, context.Context) error{
		"of everything": (*Feed).CatchUp,
		"of revisions": func(f *Feed, ctx context.Context) error {
			for {
				wait, err := f.CatchUpRevisions(ctx, time.Now())
				if wait == 0 {
					return err
				}
				time.Sleep(wait)
			}
		},
	}
	for name, prove := range proofs {
		for objects, want := range map[int]time.Duration{10: 2 * time.Millisecond, 5000: time.Second, 50000: 2 * time.Second} {
			t.Run(name+"/"+strconv.Itoa(objects), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					g, hub := NewWithT(t), listingHub{}
					hub.api.item.Name, hub.api.item.ResourceVersion = "0", "1"
					in := &input{versions: map[types.NamespacedName]string{}}
					for i := range objects {
						in.versions[types.NamespacedName{Name: strconv.Itoa(i)}] = "1"
					}
					feed, start := New(nil, hub), time.Now()
					feed.inputs, feed.revisions.input = []*input{in}, in
					go feed.serveRounds(t.Context())

					g.Expect(prove(feed, t.Context())).To(Succeed())
					g.Expect(time.Since(start)).To(BeZero())
					g.Expect(prove(feed, t.Context())).To(Succeed())
					g.Expect(time.Since(start)).To(Equal(want))
				})
			})
		}
	}
}
