package dashboard

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
)

// These types are all that the browser gets. web/types.js repeats them.

type healthView struct {
	Hub        string         `json:"hub"`
	Loading    bool           `json:"loading,omitempty"`
	Error      string         `json:"error,omitempty"`
	StaleSince time.Time      `json:"staleSince,omitzero"`
	NoReplica  *noReplicaView `json:"noReplica,omitempty"`
	Missing    []string       `json:"missing,omitempty"`

	// PolicyKinds are all that this build knows.
	PolicyKinds []string `json:"policyKinds"`
}

type noReplicaView struct {
	Namespace string `json:"namespace"`
	Fix       string `json:"fix"`
}

type clusterView struct {
	hubv1.Versions

	Name    string            `json:"name"`
	Labels  map[string]string `json:"labels,omitempty"`
	Offline *hubv1.Cause      `json:"offline,omitempty"`
}

type policyView struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	Delivers  string `json:"delivers"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`

	// Cells has a letter for each cluster, in their order.
	Cells string `json:"cells"`

	// State, Reason and Message sum up its conditions.
	State   health.State `json:"state"`
	Reason  string       `json:"reason"`
	Message string       `json:"message"`

	Revision  string              `json:"revision,omitempty"`
	Suspended bool                `json:"suspended,omitempty"`
	Problems  []hubv1.Problem     `json:"problems,omitempty"`
	Nodes     []spokev1.NodeCount `json:"nodes,omitempty"`
	Replicas  *hubv1.ReplicaCount `json:"replicas,omitempty"`
	Rollout   *rolloutView        `json:"rollout,omitempty"`
}

type rolloutView struct {
	Phase   hubv1.RolloutPhase `json:"phase"`
	Stable  string             `json:"stable,omitempty"`
	Failure *hubv1.Problem     `json:"failure,omitempty"`
	Stages  []stageView        `json:"stages"`
}

type stageView struct {
	Name string `json:"name"`

	// Step is passed, current, failed or ahead.
	Step     string           `json:"step"`
	Selector string           `json:"selector,omitempty"`
	Size     string           `json:"size,omitempty"`
	Soak     *metav1.Duration `json:"soak,omitempty"`
	Approval bool             `json:"approval,omitempty"`

	// Rows are the indexes of its clusters.
	Rows []int `json:"rows"`
}

type detailView struct {
	Cluster string      `json:"cluster"`
	Places  []placeView `json:"places"`

	// Leftovers are objects that the cluster holds and no policy asks for.
	Leftovers []hubv1.ObjectProblem `json:"leftovers,omitempty"`
}

type placeView struct {
	Policy    string              `json:"policy"`
	Namespace string              `json:"namespace,omitempty"`
	State     health.State        `json:"state"`
	Inferred  bool                `json:"inferred,omitempty"`
	Causes    []hubv1.Cause       `json:"causes,omitempty"`
	Nodes     []spokev1.NodeCount `json:"nodes,omitempty"`
	Replicas  *hubv1.ReplicaCount `json:"replicas,omitempty"`
	Contents  *fleet.Contents     `json:"contents,omitempty"`
}

type contractView struct {
	Name      string                `json:"name"`
	Buyer     string                `json:"buyer"`
	Provider  string                `json:"provider"`
	Flavor    string                `json:"flavor"`
	Resources corev1.ResourceList   `json:"resources"`
	Price     *spokev1.Price        `json:"price,omitempty"`
	Phase     spokev1.ContractPhase `json:"phase"`
	Message   string                `json:"message,omitempty"`
	Ends      metav1.Time           `json:"ends"`
}

type costsView struct {
	Loading    bool `json:"loading,omitempty"`
	Unreadable bool `json:"unreadable,omitempty"`

	// Months are all that are kept. The last is the present one.
	Months []string   `json:"months"`
	Rows   []costView `json:"rows"`
}

type costView struct {
	Month    string  `json:"month"`
	Buyer    string  `json:"buyer"`
	Provider string  `json:"provider"`
	CPUHours float64 `json:"cpuHours"`
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency,omitempty"`
}

type savingsView struct {
	totalsView

	Policy      string           `json:"policy"`
	WithoutData int32            `json:"clustersWithoutData"`
	Clusters    []clusterSavings `json:"clusters"`
	Largest     []targetSaving   `json:"largest"`
}

type clusterSavings struct {
	totalsView

	Cluster string `json:"cluster"`
}

type targetSaving struct {
	Cluster     string      `json:"cluster"`
	Kind        string      `json:"kind"`
	Namespace   string      `json:"namespace,omitempty"`
	Name        string      `json:"name"`
	Recommender string      `json:"recommender"`
	Free        amountsView `json:"free"`
}

type totalsView struct {
	Free    amountsView `json:"free"`
	Add     amountsView `json:"add"`
	Targets int64       `json:"targets"`
	Changes int64       `json:"changes"`
	AtRisk  int64       `json:"atRisk"`
}

type amountsView struct {
	Cores         float64 `json:"cores"`
	Memory        int64   `json:"memory"`
	Storage       int64   `json:"storage"`
	LoadBalancers int64   `json:"loadBalancers"`
}
