package dashboard_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const bundlePolicy = `
apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterBundlePolicy
metadata: {name: shop}
spec:
  placement: {clusterNames: [simulated]}
  template:
    manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: site}}]
`

var _ = Describe("A bundle's cell", func() {
	It("lists the objects that its cluster reports, and says how many more there are", func(ctx SpecContext) {
		contents := &linkv1.Contents{Total: 150, Objects: []*linkv1.ObjectHealth{{Object: "Deployment shop/web", State: linkv1.State_STATE_FAILED, Message: "its container web keeps crashing"}}}
		for i := range 11 {
			contents.Objects = append(contents.Objects, &linkv1.ObjectHealth{Object: fmt.Sprint("ConfigMap shop/site-", i), State: linkv1.State_STATE_READY})
		}
		named := metav1.ObjectMeta{Name: "simulated"}
		reported := &hubv1.SpokeReport{ObjectMeta: named, Stream: hubv1.Stream{ID: "simulated", Process: "simulated", Replica: "simulated", OpenedAt: metav1.Now()}}
		Expect(report.Fill(reported, []*linkv1.ObjectStatus{{Key: wire.Key(kinds.Key{Kind: "ClusterBundle", Name: "shop"}), Contents: contents}})).To(Succeed())
		for _, obj := range []client.Object{&hubv1.Spoke{ObjectMeta: named}, reported} {
			Expect(core.Client.Create(ctx, obj)).To(Succeed())
			DeferCleanup(func(ctx SpecContext) error { return client.IgnoreNotFound(core.Client.Delete(ctx, obj)) })
		}
		Expect(core.Apply(ctx, bundlePolicy)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) error {
			_, err := core.Kubectl(ctx, "delete", "clusterbundlepolicy/shop", "--wait=false")
			return err
		})

		p := visit(address, "#/fleet?cluster=simulated&policy=clusterbundlepolicy/shop")
		Eventually(p.texts("#panel .object")).Should(And(HaveLen(10), ContainElement(MatchRegexp("shop/web ?Deployment ?its container web keeps crashing"))))
		p.screenshot("bundle")
		p.click("#panel .more")
		Eventually(p.text("#panel")).Should(MatchRegexp(`shop/site-10.*And 138 more, of 150\..*kubectl describe clusterbundle/shop`))
	})
})
