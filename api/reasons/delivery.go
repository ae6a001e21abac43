package reasons

// Delivery.
//
// These appear in a policy's `status.problems`, in `hubward status` and in events on a cluster. After
// a failure, the cluster keeps what it has.
const (
	// LabelMissing means that the Spoke lacks a label that a placeholder names.
	// Fix: Label the Spoke.
	LabelMissing = "LabelMissing"

	// InvalidPlaceholder means that a placeholder is wrong.
	// Fix: Correct it, and check with `hubward diff`.
	InvalidPlaceholder = "InvalidPlaceholder"

	// InvalidOverride means that an override's selector or patch is wrong.
	// Fix: Correct it, and check with `hubward diff`.
	InvalidOverride = "InvalidOverride"

	// NotAccepted means that the cluster's owner does not accept the object.
	// Fix: Widen `accept` in the cluster's chart, or set the value that the message names, or leave the cluster out.
	NotAccepted = "NotAccepted"

	// NamespaceMissing means that the namespace is missing, or is being deleted.
	// Fix: Create it, or set `createNamespace`.
	NamespaceMissing = "NamespaceMissing"

	// ClusterFull means that the cluster holds as many delivered objects as it may, in all or from
	// the policy's namespace.
	// Fix: Merge or withdraw some of its policies.
	ClusterFull = "ClusterFull"

	// UpgradeSpoke means that the cluster's spoke lacks a kind or a field.
	// Fix: Upgrade its chart.
	UpgradeSpoke = "UpgradeSpoke"

	// NoGoodRevision means that the cluster keeps a revision that was rolled back, because there is no
	// earlier one.
	// Fix: Edit the policy.
	NoGoodRevision = "NoGoodRevision"

	// RevisionMissing means that the cluster should have a revision whose ControllerRevision is gone.
	// Fix: Restore that from a backup, or edit the policy.
	RevisionMissing = "RevisionMissing"

	// ContractNotFound means that `placement.contracts` names a Contract that is unknown, or is not
	// open to the policy's namespace.
	// Fix: Remove it, or have its buyer add the namespace to `functionNamespaces`.
	ContractNotFound = "ContractNotFound"

	// ContractEnded means that `placement.contracts` names a Contract that is over.
	// Fix: Remove it.
	ContractEnded = "ContractEnded"

	// ContractNotPurchased means that the Contract is only a hold.
	// Fix: Have its buyer set `purchase`.
	ContractNotPurchased = "ContractNotPurchased"

	// ProviderNotFound means that the Spoke that provides the Contract was deleted.
	// Fix: Join that cluster again, or remove the Contract from the placement.
	ProviderNotFound = "ProviderNotFound"

	// Forbidden means that `hubward describe` or `explain` may not read the Secrets that it needs to
	// evaluate the cluster.
	// Fix: Rely on the policy's status.
	Forbidden = "Forbidden"

	// Orphaned means that the hub has no policy for a delivered object.
	// Fix: Apply the policy again, or run `hubward prune`.
	Orphaned = "Orphaned"

	// Withdrawn means that a cluster has removed an object.
	Withdrawn = "Withdrawn"

	// WithdrawalBlocked means that a pause or an error keeps the cluster from removing an object, or that
	// a node has not undone it.
	// Fix: End the pause, or follow the message.
	WithdrawalBlocked = "WithdrawalBlocked"

	// DriftRepaired means that a delivered object was changed on the cluster, and was put back.
	// Fix: If it repeats, stop the other tool that manages the object.
	DriftRepaired = "DriftRepaired"
)
