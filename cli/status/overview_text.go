package status

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
)

// Text returns a table for each list.
func (o overview) Text(style output.Style) string {
	fraction := func(part, whole int32) string {
		if o.Hub.Stopped() {
			return fmt.Sprintf("?/%d", whole)
		}
		return fmt.Sprintf("%d/%d", part, whole)
	}
	spokes := output.Table{
		Header: "SPOKE\tCONNECTED\tOBJECTS READY\tKUBERNETES\tLABELS\tVERSION\tLAST SEEN\tNODES\tFREE CPU\tFREE MEMORY", Wide: 5,
		Empty: "No cluster has joined yet. Run: hubward join --hub-context HUB --context CLUSTER",
	}
	if o.Namespace != "" {
		spokes.Empty = "No cluster is granted to the namespace " + o.Namespace + "."
	}
	for _, s := range o.Spokes {
		var nodes, cpu, memory string
		if c := s.Capacity; c != nil {
			nodes, cpu, memory = fmt.Sprint(c.Nodes), amount(c.Free, corev1.ResourceCPU), amount(c.Free, corev1.ResourceMemory)
		}
		connected := strings.TrimSuffix(string(s.Connected)+","+s.Scheduling, ",")
		spokes.Add(s.Name, connected, fraction(s.Objects.Ready, s.Objects.Total), s.KubernetesVersion, labels.Set(s.Labels).String(), s.Version, s.lastSeen(relative), nodes, cpu, memory)
	}
	policies := output.Table{Header: "POLICY\tREADY\tCLUSTERS\tNODES\tSTATUS\tREVISION\tMESSAGE", Wide: 2, Empty: "There is no policy yet."}
	for _, p := range o.Policies {
		clusters, nodes := fraction(p.Clusters.Ready, p.Clusters.Selected), fraction(p.NodesReady, p.Nodes)
		if s := p.Stable; s != nil {
			clusters, nodes = fraction(s.Clusters, p.Clusters.Selected)+" on "+s.Revision, fraction(s.NodesReady, s.Nodes)
		}
		policies.Add(p.Name, string(p.Ready), clusters, nodes, p.status(), p.Revision, p.Message)
	}
	var scope string
	if o.Selector != "" {
		policies.Empty = "No policy is placed on these clusters."
		if len(o.Policies) > 0 {
			scope = "The policies' counts are for the whole fleet.\n"
		}
	}
	problems := problemTable(o.Problems, style)
	return output.Sections(o.Hub.Warning(style), spokes.Text(style), versionTable(o.Versions, style), policies.Text(style)+scope, o.text(style), problems.Text(style))
}

// onlyProblems is what `hubward status --problems` prints.
type onlyProblems struct {
	Hub      liveness.Status `json:"hub"`
	Problems []problem       `json:"problems"`
}

// Text never says that all is well while the hub is not there to know.
func (o onlyProblems) Text(style output.Style) string {
	problems := problemTable(o.Problems, style)
	if !o.Hub.Stopped() {
		problems.Empty = "There are no problems."
	}
	return output.Sections(o.Hub.Warning(style), problems.Text(style))
}

func (p policyRow) status() string {
	status := p.Reason
	if p.OnNoNode != "" {
		status += "," + p.OnNoNode
	}
	if p.Suspended && p.Reason != reasons.Suspended {
		status += "," + reasons.Suspended
	}
	return status
}

func (m market) text(style output.Style) string {
	offers := output.Table{Header: "OFFER\tPROVIDER\tCPU\tMEMORY\tPRICE PER CPU\tARCHITECTURE\tACCESS\tBUYERS", Wide: 3}
	for _, o := range m.Offers {
		provider := o.Provider
		if o.Offline {
			provider += " (offline, so not on offer)"
		}
		offers.Add(o.Flavor, provider, amount(o.Available, corev1.ResourceCPU), amount(o.Available, corev1.ResourceMemory), price(o.Price), o.Architecture, string(o.Access), o.BuyerSelector)
	}
	contracts := output.Table{Header: "CONTRACT\tBUYER\tPROVIDER\tCPU\tMEMORY\tPHASE\tEXPIRES\tFLAVOR\tPRICE PER CPU\tRESERVATION", Wide: 3}
	for _, c := range m.Contracts {
		var expires string
		if c.ExpiresAt != nil && !c.Phase.IsFinal() {
			expires = relative(*c.ExpiresAt)
		}
		size := c.Granted
		if len(size) == 0 { // The provider has not accepted yet.
			size = c.Resources
		}
		contracts.Add(c.Name, c.Buyer, c.Provider, amount(size, corev1.ResourceCPU), amount(size, corev1.ResourceMemory),
			string(c.Phase), expires, c.Flavor, price(c.Price), c.Reservation)
	}
	return output.Sections(offers.Text(style), contracts.Text(style))
}

func (s spokeRow) lastSeen(format func(metav1.Time) string) string {
	switch {
	case s.Connected == metav1.ConditionTrue:
		return "now"
	case s.LastSeenAt != nil:
		return format(*s.LastSeenAt)
	default:
		return ""
	}
}

func amount(list corev1.ResourceList, name corev1.ResourceName) string {
	return new(list[name]).String()
}

func price(p *spokev1.Price) string {
	if p == nil {
		return "free"
	}
	return fmt.Sprintf("%s %s/%s", p.Amount, p.Currency, strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(p.Period.Duration.String()))
}

func relative(t metav1.Time) string {
	if left := time.Until(t.Time); left > 0 {
		return "in " + duration.HumanDuration(left)
	}
	return duration.HumanDuration(time.Since(t.Time)) + " ago"
}
