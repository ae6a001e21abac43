package dashboard

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/nodes"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/savings"
)

// These types are all that the browser gets. web/types.js repeats them.

type healthView struct {
	Hub        string         `json:"hub"`
	Shell      shellView      `json:"shell"`
	Loading    bool           `json:"loading,omitempty"`
	Error      string         `json:"error,omitempty"`
	StaleSince time.Time      `json:"staleSince,omitzero"`
	NoReplica  *noReplicaView `json:"noReplica,omitempty"`
	Missing    []string       `json:"missing,omitempty"`

	// PolicyKinds are all that this build knows.
	PolicyKinds []string `json:"policyKinds"`
}

// shellView has quoted flags for the commands on the page. Each is empty or begins with a space.
type shellView struct {
	// Hub leads kubectl and hubward to the hub, and Join does so for hubward join.
	Hub  string `json:"hub"`
	Join string `json:"join"`

	HubNamespace string `json:"hubNamespace"`
	Tenant       string `json:"tenant"`

	// File names the kubeconfig, and Contexts are the names in it.
	File     string   `json:"file"`
	Contexts []string `json:"contexts,omitempty"`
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
	Pick      *pickView           `json:"pick,omitempty"`
	Sources   []sourceView        `json:"sources,omitempty"`
}

type sourceView struct {
	Name string `json:"name"`

	// Digest is empty until the hub has fetched the archive.
	Digest string `json:"digest,omitempty"`
}

type pickView struct {
	Count    int32            `json:"count"`
	SpreadBy string           `json:"spreadBy,omitempty"`
	Picked   []groundsView    `json:"picked,omitempty"`
	Leaving  []groundsView    `json:"leaving,omitempty"`
	RuledOut []hubv1.RuledOut `json:"ruledOut,omitempty"`
}

type groundsView struct {
	Cluster string `json:"cluster"`
	Why     string `json:"why"`
}

type rolloutView struct {
	// Phase is the cursor's, or else Suspended or ClustersFailed.
	Phase   string          `json:"phase"`
	State   health.State    `json:"state"`
	Stable  string          `json:"stable,omitempty"`
	Failure *hubv1.Problem  `json:"failure,omitempty"`
	Failing []hubv1.Problem `json:"failing,omitempty"`
	Stages  []stageView     `json:"stages"`

	// Approve is the command that a stage waits for, and Approvers may run it.
	Approve   string           `json:"approve,omitempty"`
	Approvers *hubv1.Approvers `json:"approvers,omitempty"`
}

type approvalView struct {
	User string      `json:"user,omitempty"`
	At   metav1.Time `json:"at"`
}

type stageView struct {
	Name string `json:"name"`

	// Step is passed, current, failed, undone or ahead.
	Step     string           `json:"step"`
	Selector string           `json:"selector,omitempty"`
	Size     string           `json:"size,omitempty"`
	Soak     *metav1.Duration `json:"soak,omitempty"`
	Approval bool             `json:"approval,omitempty"`
	Approved *approvalView    `json:"approved,omitempty"`

	// Rows are the indexes of its clusters.
	Rows []int `json:"rows"`
}

type detailView struct {
	Cluster string      `json:"cluster"`
	Places  []placeView `json:"places"`

	// Leftovers are objects that the cluster holds and no policy asks for.
	Leftovers []hubv1.ObjectProblem `json:"leftovers,omitempty"`

	// Picks says for each policy that may pick the cluster whether it has, and why.
	Picks map[string]string `json:"picks"`

	Capacity    *hubv1.Capacity  `json:"capacity,omitempty"`
	Cordoned    bool             `json:"cordoned,omitempty"`
	Drained     bool             `json:"drained,omitempty"`
	Maintenance *maintenanceView `json:"maintenance,omitempty"`
}

type nodesView struct {
	Cluster string       `json:"cluster"`
	Nodes   []nodes.Node `json:"nodes"`

	// Problem is off, forbidden or unanswered if the nodes are not known, and Message is the cause.
	Problem string `json:"problem,omitempty"`
	Message string `json:"message,omitempty"`
}

type maintenanceView struct {
	Closed  bool         `json:"closed,omitempty"`
	Until   time.Time    `json:"until,omitzero"`
	Windows []windowView `json:"windows"`
}

type windowView struct {
	Name     string          `json:"name"`
	Schedule string          `json:"schedule"`
	Duration metav1.Duration `json:"duration"`
	TimeZone hubv1.TimeZone  `json:"timeZone"`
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

	// Why takes the place of the state's usual meaning.
	Why string `json:"why,omitempty"`

	// Object is the name of the cluster's object. It is empty if the cluster has reported none.
	Object string `json:"object,omitempty"`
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
	Policy   string           `json:"policy"`
	Clusters []clusterSavings `json:"clusters"`

	// Largest has the largest few of each cluster, the largest first.
	Largest []targetSaving `json:"largest"`

	// LeftOut are the clusters that have no figures, or none that are current.
	LeftOut []hubv1.Problem `json:"leftOut"`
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

	amounts savings.Amounts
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
