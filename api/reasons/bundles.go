package reasons

// Bundles.
//
// A bundle's message names the object and the cause. The cluster keeps what it has until a new
// version can be applied.
const (
	// Healthy means that every object of the bundle is applied and healthy.
	Healthy = "Healthy"

	// SourcePending means that the hub is fetching a chart or an artifact, or that the cluster is
	// receiving it.
	SourcePending = "SourcePending"

	// SourceFailed means that a chart or an artifact cannot be fetched, is not allowed, or is not a safe
	// archive. Hubward keeps trying.
	// Fix: Correct its address or its credentials. For a BundlePolicy, see `sources.allowedPrefixes` in the
	// hub's chart.
	SourceFailed = "SourceFailed"

	// RenderFailed means that a chart, a Kustomization or a patch gives an error, or no object.
	// Fix: Correct it, and check with `hubward diff`.
	RenderFailed = "RenderFailed"

	// DependencyNotReady means that something in `dependsOn` is absent from the cluster, or is not Ready.
	// Fix: Place it on the cluster, or see its own status.
	DependencyNotReady = "DependencyNotReady"

	// DependencyCycle means that bundles depend on each other.
	// Fix: Remove one of the entries of `dependsOn` that the message names.
	DependencyCycle = "DependencyCycle"

	// ApplyRefused means that the cluster's API server refuses an object, or that the identity which
	// applies the bundle lacks a right.
	// Fix: Correct the object, or see `bundles` in the cluster's chart.
	ApplyRefused = "ApplyRefused"

	// ImmutableField means that an edit changes a field that cannot be changed.
	// Fix: Undo the edit, or give the object the annotation `hubward.dev/recreate: "true"`. A claim, volume,
	// Namespace or CRD would lose its data, so it needs `hubward.dev/prune: "true"` too.
	ImmutableField = "ImmutableField"

	// HookRunning means that a Helm hook has not finished yet.
	HookRunning = "HookRunning"

	// ReleaseBusy means that the helm command is at work on the bundle's release. The bundle waits for
	// as long as its `timeout`, and then takes that operation for dead.
	ReleaseBusy = "ReleaseBusy"

	// HookFailed means that a Helm hook has failed or timed out. It does not run again by itself.
	// Fix: Edit the policy, or delete the release's Secret that the message names.
	HookFailed = "HookFailed"

	// Unhealthy means that an object has failed, or was not healthy within the bundle's `timeout`.
	// Fix: Follow the message. For a kind that reports no health, add to `healthChecks`.
	Unhealthy = "Unhealthy"

	// Removing means that objects which have left the bundle are being deleted.
	// Fix: If it lasts, see the finalizer that the message names.
	Removing = "Removing"

	// Kept means that objects have left the bundle and stay on the cluster, as claims, Namespaces and
	// CRDs do.
	// Fix: Delete them by hand once nothing needs them.
	Kept = "Kept"

	// EngineFailed means that the process which applies bundles does not start, or keeps ending.
	// Fix: Read the spoke's log, and check its memory limit.
	EngineFailed = "EngineFailed"
)
