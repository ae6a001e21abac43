package seller

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestAHubChangesOnlyWhatAContractMay(t *testing.T) {
	g, a := NewWithT(t), sold("x", "all", 1)
	a.Spec.Revision = 3
	contract := &linkv1.Contract{Revision: 2, ExpiresAt: timestamppb.New(noon.Add(time.Minute)), Resources: market.Amounts{market.CPU: 9000}}
	g.Expect(follow(&a, contract)).To(Equal(a.Spec), "a restored hub has older terms")

	contract.Revision = 4
	g.Expect(follow(&a, contract)).To(And(HaveField("ExpiresAt.Time", noon.Add(time.Minute)), HaveField("Resources", market.List(contract.GetResources())), HaveField("Flavor", "all")))
}
