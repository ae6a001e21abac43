package gateway

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/proto"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/report"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// FuzzReport holds that whatever a spoke sends becomes a SpokeReport that can be
// read back, offers only in its own name, and steers no terminal.
func FuzzReport(f *testing.F) {
	for _, seed := range []*linkv1.Report{
		{Objects: []*linkv1.ObjectStatus{{
			Key: &linkv1.ObjectKey{Kind: "Tuning", Name: "a"}, Hash: 1, State: linkv1.State_STATE_FAILED, Orphaned: true,
			Nodes: []*linkv1.NodeCount{{Runtime: "\x1b", Failed: -1}}, Causes: []*linkv1.Cause{{Node: "\u202e", Reason: "r", Message: "a\nb"}},
			Savings: &linkv1.Savings{Largest: []*linkv1.Saving{{Name: "\u009b", Free: &linkv1.SavedAmounts{Millicores: 1 << 62}}}},
		}}},
		{Offers: &linkv1.Offers{Offers: []*linkv1.Offer{{
			Provider: "another", Flavor: "f", Architecture: "amd64", BuyerSelector: "a=b",
			Available: map[string]int64{"cpu": 1000}, Price: &linkv1.Price{Amount: "1.5", Currency: "EUR", PeriodSeconds: 3600},
		}}}},
	} {
		data, err := proto.Marshal(seed)
		NewWithT(f).Expect(err).NotTo(HaveOccurred())
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g, claimed := NewWithT(t), &linkv1.Report{}
		fields := countFields(data, claimed.ProtoReflect().Descriptor())
		if proto.Unmarshal(data, claimed) != nil {
			return
		}
		g.Expect(fields).To(BeNumerically(">=", len(claimed.GetObjects())+len(claimed.GetReleased())+len(claimed.GetOffers().GetOffers())))

		var (
			statuses []*linkv1.ObjectStatus
			texts    []string
		)
		for _, object := range claimed.GetObjects() {
			if clean, err := sanitize(object); err == nil {
				statuses = append(statuses, clean)
				for _, saving := range clean.GetSavings().GetLargest() {
					texts = append(texts, saving.GetKind(), saving.GetNamespace(), saving.GetName())
				}
				for _, count := range clean.GetNodes() {
					texts = append(texts, count.GetRuntime())
				}
			}
		}
		stored := &hubv1.SpokeReport{Offers: listOffers("edge", claimed.GetOffers())}
		g.Expect(report.Fill(stored, statuses)).To(Succeed())
		g.Expect(report.Unpack(stored)).Error().NotTo(HaveOccurred())
		g.Expect(stored.Offers).NotTo(ContainElement(HaveField("Provider", Not(Equal("edge")))))

		encoded, err := json.Marshal(stored)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(len(encoded)).To(BeNumerically("<=", report.MaxBytes))
		for tokens := json.NewDecoder(strings.NewReader(string(encoded))); ; {
			token, err := tokens.Token()
			if err != nil {
				break
			}
			if text, ok := token.(string); ok {
				texts = append(texts, text)
			}
		}
		g.Expect(strings.IndexFunc(strings.Join(texts, ""), func(r rune) bool { return !unicode.IsPrint(r) })).To(Equal(-1), "%q", texts)
	})
}
