package dashboard_test

import (
	"fmt"
	"math/rand/v2"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/savings"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// The simulated policies repeat these names and regions.
var simulatedPolicies = []struct{ name, region string }{
	{"docker-hub", ""}, {"quay-mirror", "eu"}, {"ghcr-cache", ""}, {"file-watches", ""}, {"conntrack", ""}, {"low-latency", "us"}, {"right-size", ""},
}

func simulatedPolicy(i int) hubv1.Policy {
	like, round := simulatedPolicies[i%len(simulatedPolicies)], i/len(simulatedPolicies)
	var policy hubv1.Policy
	switch {
	case i%len(simulatedPolicies) < 3:
		policy = &hubv1.RegistryPolicy{Spec: hubv1.RegistryPolicySpec{Template: spokev1.RegistryConfigSpec{
			Registries: []spokev1.Registry{{Name: fmt.Sprintf("r%d.example.com", i), Mirrors: []spokev1.Mirror{{URL: "https://mirror.example.com"}}}},
		}}}
	case like.name == "right-size":
		policy = &hubv1.RecommendationPolicy{Spec: hubv1.RecommendationPolicySpec{Template: spokev1.RecommendationRuleSpec{
			ResourceSelectors: []spokev1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment"}},
			Recommenders:      []spokev1.Recommender{{Name: spokev1.RecommenderResource}},
		}}}
	default:
		policy = &hubv1.TuningPolicy{Spec: hubv1.TuningPolicySpec{Template: spokev1.TuningSpec{Sysctls: map[string]spokev1.SysctlValue{"fs.inotify.max_user_watches": "524288"}}}}
	}
	policy.SetName(like.name)
	if round > 0 {
		policy.SetName(fmt.Sprintf("%s-%02d", like.name, round))
	}
	selector := &metav1.LabelSelector{}
	if like.region != "" {
		selector.MatchLabels = map[string]string{"region": like.region}
	}
	policy.GetPolicySpec().Placement.ClusterSelector = selector
	return policy
}

// simulatedStatus is mostly ready. conntrack always fails on the seventh cluster.
func simulatedStatus(key kinds.Key, cluster int, random *rand.Rand) *linkv1.ObjectStatus {
	status, nodes := &linkv1.ObjectStatus{State: linkv1.State_STATE_READY}, &linkv1.NodeCount{Runtime: "containerd", Ready: 6}
	if key.Kind == spokev1.RecommendationRuleKind {
		amounts := func(cores int64) *linkv1.SavedAmounts {
			return &linkv1.SavedAmounts{Millicores: random.Int64N(1000 * cores), MemoryBytes: random.Int64N(3 * cores * savings.GiB)}
		}
		status.Savings = &linkv1.Savings{Free: amounts(20), Add: amounts(3), Targets: 40, Changes: 12, AtRisk: 2}
		return status
	}
	status.Nodes = []*linkv1.NodeCount{nodes}
	switch luck := random.IntN(400); {
	case luck == 0, key.Name == "conntrack" && cluster == 6:
		status.State, nodes.Ready, nodes.Failed = linkv1.State_STATE_FAILED, 5, 1
		status.Causes = []*linkv1.Cause{{Node: "worker-4", Reason: "KeyNotFound", Message: "net.nf_conntrack_max does not exist on this node: correct the key, or load the module that has it"}}
	case luck < 4, key.Name == "ghcr-cache" && cluster%5 == 0:
		status.State, nodes.Ready, nodes.Progressing = linkv1.State_STATE_PROGRESSING, 4, 2
	}
	return status
}
