package reasons

// Nodes.
//
// The first five sum up a RegistryConfig or Tuning. The others are about one node, and appear in
// `status.problems` and in its NodeState.
const (
	// NodesReady means that the config is in effect on every node that can take it.
	NodesReady = "NodesReady"

	// NoNodeSelected means that the config concerns no node, and so is Ready. `hubward status` adds this reason, or
	// the next, to a policy's if it holds on all of its clusters.
	// Fix: Check `nodeSelector`, and a Tuning's `recommend`.
	NoNodeSelected = "NoNodeSelected"

	// Outranked means that another Tuning's rule wins on every node that a rule of this one matches, so no
	// node has its profile. It is Ready.
	// Fix: `status.outranked` on the cluster names the winners. The lowest `priority` wins.
	Outranked = "Outranked"

	// NodesFailed means that some nodes have failed.
	// Fix: Look up the reasons in `status.problems`.
	NodesFailed = "NodesFailed"

	// NodesUnsupported means that none of the selected nodes can take the config.
	// Fix: Look up the reasons in `status.problems`.
	NodesUnsupported = "NodesUnsupported"

	// AgentNotRunning means that the node has no ready agent.
	// Fix: See `kubectl --namespace hubward-node get pods`. The message has the pod's own reason.
	AgentNotRunning = "AgentNotRunning"

	// AgentConflict means that an object named `hubward-node` is somebody else's.
	// Fix: Delete it, or label it `app.kubernetes.io/managed-by=hubward-spoke`. Hubward then also removes
	// it with the agent.
	AgentConflict = "AgentConflict"

	// AgentHung means that the agent has waited a minute for the node's files.
	// Fix: Look for a dead mount or a failing disk.
	AgentHung = "AgentHung"

	// UnsupportedOS means that the node does not run Linux.
	// Fix: Leave it out with `nodeSelector`.
	UnsupportedOS = "UnsupportedOS"

	// VirtualNode means that the node is Fargate's or a virtual kubelet, and has no machine to configure.
	VirtualNode = "VirtualNode"

	// ReferenceMissing means that a Secret or ConfigMap does not exist. Nodes keep what they have.
	// Fix: Create it in the spoke's namespace.
	ReferenceMissing = "ReferenceMissing"

	// ReferenceForbidden means that the config names one of the spoke's own Secrets, which never go to a
	// node.
	// Fix: Name another Secret.
	ReferenceForbidden = "ReferenceForbidden"

	// ReferencesTooLarge means that the cluster's CAs, certificates and credentials exceed 960 KiB
	// together. During a rotation, both versions count.
	// Fix: Share or trim them.
	ReferencesTooLarge = "ReferencesTooLarge"

	// AwaitingSecrets means that the agent has not received a Secret or ConfigMap yet.
	// Fix: If it lasts, check that the agent can read its Secret, and that its image is as new as the spoke's.
	AwaitingSecrets = "AwaitingSecrets"

	// RecordFailed means that the agent cannot read or write a record, so it changes nothing.
	// Fix: Make the folder that the message names writable, or free space on its disk.
	RecordFailed = "RecordFailed"

	// OriginalsLost means that the agent has lost every copy of a file or value that it replaced.
	// Fix: Put back what the message names, and delete the NodeState. For tuning, reboot the node, and
	// check the boot files if TuneD changed them.
	OriginalsLost = "OriginalsLost"

	// NodeStateFull means that the config does not fit beside the node's others.
	// Fix: Shrink or delete this config or another.
	NodeStateFull = "NodeStateFull"

	// UndoAbandoned means that the agent was removed before the node had undone its changes.
	// Fix: Bring the node back, or delete the Node.
	UndoAbandoned = "UndoAbandoned"

	// Paced means that the node waits, because the config must change together with another.
	Paced = "Paced"

	// Settling means that the change is in effect, and is watched for the `settle` time.
	Settling = "Settling"

	// Confirming means that the node is checking that it still reaches its API server after the change.
	Confirming = "Confirming"

	// Stopped means that a change, or the undoing of a deleted config, has stopped, because it failed on a node.
	// Fix: Fix the node that the message names.
	Stopped = "Stopped"

	// NodeNotReady means that the node turned NotReady after the change.
	// Fix: Revert the change, or fix or delete the node.
	NodeNotReady = "NodeNotReady"

	// Unconfirmed means that the node lost its API server, and undid the change.
	// Fix: Edit the config. To try the same change again, delete the NodeState.
	Unconfirmed = "Unconfirmed"

	// Repaired means that a node's file or value was changed, and was put back.
	// Fix: If it repeats, stop the other tool that manages it.
	Repaired = "Repaired"

	// StatusRefused means that the API server refuses the agent's status, so the NodeState is out of date.
	// Fix: Look for an admission policy or a webhook that covers NodeStates.
	StatusRefused = "StatusRefused"
)
