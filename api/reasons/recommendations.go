package reasons

// Recommendations.
//
// These are the reasons of a RecommendationRule, and of events on workloads.
const (
	// Running means that a run is under way.
	Running = "Running"

	// RunComplete means that the last run is done.
	RunComplete = "RunComplete"

	// NoTargets means that the selectors match nothing. The rule is Ready.
	// Fix: Check them, and the namespaces that the cluster accepts.
	NoTargets = "NoTargets"

	// NoData means that no target has enough history. The rule is Ready.
	// Fix: Wait. If there is no history at all, check Prometheus's series and `prometheus.clusterLabel`.
	NoData = "NoData"

	// PrometheusNotConfigured means that the cluster's chart names no Prometheus.
	// Fix: Set `prometheus.address`.
	PrometheusNotConfigured = "PrometheusNotConfigured"

	// PrometheusFailed means that a query failed.
	// Fix: Follow the message.
	PrometheusFailed = "PrometheusFailed"

	// PartialAnswer means that Prometheus answered with a warning, so the answer was not used.
	// Fix: Follow the message.
	PartialAnswer = "PartialAnswer"

	// SharedPrometheus means that Prometheus has other clusters' series too, which would count as this
	// cluster's. No advice is adopted automatically.
	// Fix: Set `prometheus.clusterLabel` in the cluster's chart.
	SharedPrometheus = "SharedPrometheus"

	// ListFailed means that a selected kind cannot be listed. The other selectors' targets still get
	// advice.
	// Fix: Give the spoke the right to list it.
	ListFailed = "ListFailed"

	// RunFailed means that the run met another error, and is tried again.
	// Fix: Follow the message.
	RunFailed = "RunFailed"

	// AdoptionNotAllowed means that advice is only recorded, because the cluster's owner has not allowed
	// `adoption: Auto`.
	// Fix: Set `recommendations.allowAdoption` in the cluster's chart.
	AdoptionNotAllowed = "AdoptionNotAllowed"

	// AdviceAdopted means that a workload was resized.
	AdviceAdopted = "AdviceAdopted"

	// AdviceUndone means that adopted advice failed, and was taken back.
	// Fix: Read why before you apply it by hand.
	AdviceUndone = "AdviceUndone"

	// AdviceReverted means that somebody else overwrote adopted advice, so the spoke adopts no more on that workload.
	// Fix: Make the change where the workload is defined.
	AdviceReverted = "AdviceReverted"
)
