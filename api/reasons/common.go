// Package reasons declares the reasons of Hubward's conditions, problems and events.
//
// `make generate` turns these comments into docs/reference/reasons.md. A block's comment
// has a title and an introduction. A constant's says what it means, and then the fix, if
// somebody must act.
package reasons

// Any kind.
//
// Several kinds give these reasons.
const (
	// Progressing means that clusters, nodes or pods are still on their way to this generation.
	// Fix: If it lasts, see `status.problems`, run `hubward explain`, or read the pods' logs.
	Progressing = "Progressing"

	// Applied means that a node's entry or a Function's part is in effect.
	Applied = "Applied"

	// Failed means that a NodeState has an entry that failed, or that a cluster has so many failures that
	// its report has no room for this cause.
	// Fix: Read the object's status on the cluster.
	Failed = "Failed"

	// Paused means that the cluster's owner has paused an object with the annotation `hubward.dev/managed:
	// "false"`.
	// Fix: Remove the annotation from the object that the message names.
	Paused = "Paused"

	// Conflict means that somebody else's object has a name that Hubward needs, or that two configs claim
	// one registry or give one sysctl different values. Of two RegistryConfigs, the first by name wins,
	// and the other still applies its other registries.
	// Fix: Hand the object over if the message says how, or delete or rename one of the two, or make
	// the configs agree. If the winner is only an old version that a node keeps, fix that config.
	Conflict = "Conflict"

	// WriteFailed means that an API server refused a write or did not answer, or that the node agent
	// cannot write a file. Hubward keeps trying. An object of the market shows this in its condition
	// `Synced`, and a provider that cannot create an Allocation refuses the contract.
	// Fix: Remove the admission rule, quota or missing right that the message names. On a node, look for a
	// full or read-only disk; the agent tries again within 2 minutes.
	WriteFailed = "WriteFailed"

	// Refused means that the hub refused a cluster's connection, a cluster refused a Function's part or
	// pod, or every provider that a Solver tried refused it.
	// Fix: Follow the message. For a Solver, see `status.refusals`, and edit it.
	Refused = "Refused"

	// Invalid means that a spoke cannot use a spec: a Function cannot be rendered, or a delivered spec
	// does not decode or names a Secret that did not come with it.
	// Fix: Correct the field that the message names, or bring the hub and the spoke to one version.
	Invalid = "Invalid"

	// InvalidSpec means that a field is wrong in a way that the schema cannot see, such as two URLs with
	// one meaning, or a selector that is too long.
	// Fix: Correct the field that the message names.
	InvalidSpec = "InvalidSpec"

	// InvalidSelector means that a node selector does not parse, or that a RecommendationRule selects a
	// kind that is unknown or is no workload.
	// Fix: Correct the selector. In a policy, check what its placeholders become.
	InvalidSelector = "InvalidSelector"

	// ProfileConflict means that two Tunings define one profile name differently, so their nodes keep what
	// they have. As an event on a Spoke, it means that another manager has its ClusterProfile.
	// Fix: Rename one profile, or make both equal. For a Spoke, delete the ClusterProfile.
	ProfileConflict = "ProfileConflict"

	// Expired means that a contract has reached its end, or that a Spoke was deleted after
	// `expireAfterDisconnected`.
	// Fix: Edit the Solver to buy again, or give the cluster a new token.
	Expired = "Expired"
)
