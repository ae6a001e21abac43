package fleet

import (
	"cmp"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
)

// Overview is the fleet at a glance. Its lists are never null in JSON.
type Overview struct {
	Hub      liveness.Status `json:"hub"`
	Spokes   []Spoke         `json:"spokes"`
	Policies []Policy        `json:"policies"`
	Market
	Problems []Problem `json:"problems"`
}

// Spoke is one cluster's connection, and what it says of itself.
type Spoke struct {
	Name      string                 `json:"name"`
	Labels    map[string]string      `json:"labels,omitempty"`
	Connected metav1.ConditionStatus `json:"connected"`
	Reason    string                 `json:"reason"`
	Message   string                 `json:"message,omitempty"`

	// LastSeenAt is absent while it is connected, and if it never was.
	LastSeenAt *metav1.Time `json:"lastSeenAt,omitempty"`

	hubv1.Versions
	Certificate *hubv1.SpokeCertificate `json:"certificate,omitempty"`
	Objects     hubv1.ObjectCount       `json:"objects"`
}

// Policy is one policy's status in brief.
type Policy struct {
	// Name is as kubectl takes it.
	Name       string                 `json:"name"`
	Ready      metav1.ConditionStatus `json:"ready"`
	Reason     string                 `json:"reason"`
	Message    string                 `json:"message,omitempty"`
	Revision   string                 `json:"revision,omitempty"`
	Clusters   hubv1.ClusterCount     `json:"clusters"`
	Nodes      int32                  `json:"nodes"`
	NodesReady int32                  `json:"nodesReady"`

	// Suspended shows in Reason only once a change is held back.
	Suspended bool `json:"suspended,omitempty"`
}

// Market is what is for sale, and what is sold.
type Market struct {
	Offers    []hubv1.ReportedOffer `json:"offers"`
	Contracts []Contract            `json:"contracts"`
}

// Contract is a Contract without the credentials that it carries.
type Contract struct {
	Name string `json:"name"`
	hubv1.ContractSpec
	Phase spokev1.ContractPhase `json:"phase"`

	// ExpiresAt is what the provider has granted.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
}

// Problem is one cause, and what it is a problem with.
type Problem struct {
	With    string `json:"with"`
	Cluster string `json:"cluster,omitempty"`
	hubv1.Cause
}

// Overview sums the snapshot up.
func (s *Snapshot) Overview() Overview {
	o := Overview{Hub: s.Hub, Spokes: []Spoke{}, Policies: []Policy{}, Market: s.market(""), Problems: []Problem{}}
	for i := range s.Spokes {
		spoke := s.spoke(&s.Spokes[i])
		o.Spokes = append(o.Spokes, spoke)
		if spoke.Connected == metav1.ConditionFalse {
			o.Problems = append(o.Problems, Problem{"spoke/" + spoke.Name, spoke.Name, hubv1.Cause{Reason: spoke.Reason, Message: spoke.Message}})
		}
		for _, problem := range s.Reports[spoke.Name].Problems {
			for _, cause := range problem.Causes {
				// The other causes show in their policy's status.
				if cause.Reason == wire.ReasonOrphaned || cause.Reason == wire.ReasonWithdrawalBlocked {
					o.Problems = append(o.Problems, Problem{ObjectName(kinds.Key(problem.ObjectReference)), spoke.Name, cause})
				}
			}
		}
	}
	for _, policy := range s.Policies {
		o.addPolicy(policy, s.condition(policy.GetPolicyStatus().Conditions, fluxmeta.ReadyCondition, policy.GetGeneration()))
	}
	return o
}

func (o *Overview) addPolicy(policy hubv1.Policy, ready metav1.Condition) {
	status := policy.GetPolicyStatus()
	p := Policy{
		Name: PolicyName(kinds.OfPolicy(policy).Key(policy)), Ready: ready.Status, Reason: ready.Reason, Message: ready.Message,
		Revision: status.Revision, Clusters: *cmp.Or(status.Clusters, &hubv1.ClusterCount{}), Suspended: policy.GetPolicySpec().Suspend,
	}
	for _, count := range status.Nodes {
		p.NodesReady, p.Nodes = p.NodesReady+count.Ready, p.Nodes+count.Total
	}
	o.Policies = append(o.Policies, p)
	for _, problem := range status.Problems {
		o.Problems = append(o.Problems, Problem{p.Name, problem.Cluster, problem.Cause})
	}
	if meta.IsStatusConditionTrue(status.Conditions, fluxmeta.StalledCondition) && ready.Status == metav1.ConditionFalse &&
		(len(status.Problems) == 0 || status.HeldWithdrawal != nil) {
		o.Problems = append(o.Problems, Problem{With: p.Name, Cause: hubv1.Cause{Reason: ready.Reason, Message: ready.Message}})
	}
}

func (s *Snapshot) spoke(spoke *hubv1.Spoke) Spoke {
	connection := s.condition(spoke.Status.Conditions, hubv1.ConnectedCondition, spoke.Generation)
	return Spoke{
		Name: spoke.Name, Labels: spoke.Labels, Connected: connection.Status, Reason: connection.Reason, Message: connection.Message,
		LastSeenAt: spoke.Status.LastSeenAt, Versions: spoke.Status.Versions, Certificate: spoke.Status.Certificate, Objects: s.Reports[spoke.Name].Objects,
	}
}

// market has the contracts of one party, or with no name, of all.
func (s *Snapshot) market(party string) Market {
	m := Market{Offers: []hubv1.ReportedOffer{}, Contracts: []Contract{}}
	for _, spoke := range s.Spokes {
		m.Offers = append(m.Offers, s.Reports[spoke.Name].Offers...)
	}
	for _, c := range s.Contracts {
		if party == "" || party == c.Spec.Buyer || party == c.Spec.Provider {
			m.Contracts = append(m.Contracts, Contract{c.Name, c.Spec, c.Status.Phase, c.Status.ExpiresAt})
		}
	}
	return m
}
