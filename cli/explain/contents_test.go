package explain

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestABundlesObjectsAreListed(t *testing.T) {
	g := NewWithT(t)
	shop, unlisted := kinds.Key{Kind: "ClusterBundle", Name: "shop"}, kinds.Key{Kind: "ClusterBundle", Name: "unlisted"}
	spoke, reported := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}, &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}
	g.Expect(report.Fill(reported, []*linkv1.ObjectStatus{{Key: wire.Key(unlisted)}, {Key: wire.Key(shop), Contents: &linkv1.Contents{Total: 5, Objects: []*linkv1.ObjectHealth{
		{Object: "Deployment shop/web", State: linkv1.State_STATE_FAILED, Message: "it crashes\x1b[2J"}, {Object: "Service shop/web", State: linkv1.State_STATE_READY},
	}}}})).To(Succeed())
	cluster := &fleet.Cluster{Model: fleet.New("hub", spoke, reported), Spoke: spoke}

	e, err := explain(t.Context(), cluster, shop)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(e.Text(output.Style{})).To(And(MatchRegexp(`Deployment shop/web +Failed +it crashes.*\nService shop/web +Ready +-\nAnd 3 more, of 5\.`), Not(ContainSubstring("\x1b"))))
	var encoded strings.Builder
	g.Expect(output.Encode(&encoded, output.JSON, e)).To(Succeed())
	g.Expect(encoded.String()).To(MatchRegexp(`"contents": {\s+"total": 5,\s+"omitted": 3,\s+"objects": \[\s+{\s+"object": "Deployment shop/web",\s+"state": "Failed"`))

	e, err = explain(t.Context(), cluster, unlisted)
	g.Expect(e.Text(output.Style{}), err).To(ContainSubstring("does not list this bundle's objects"))
}

func TestOnlyALongSpecIsCut(t *testing.T) {
	g := NewWithT(t)
	full := strings.Repeat("a\n", maxBundleSpecLines)
	g.Expect(cut(full)).To(Equal(full))
	g.Expect(cut(full + "b\nc\n")).To(Equal(full + "# And 2 more lines, which -o yaml shows.\n"))
}
