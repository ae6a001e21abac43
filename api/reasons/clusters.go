package reasons

// Clusters.
//
// These are the reasons of a Spoke's conditions and events. A policy's `status.problems` and a
// ClusterProfile show them too.
const (
	// Streaming means that the cluster is connected.
	Streaming = "Streaming"

	// Enrolled means that a cluster has joined.
	Enrolled = "Enrolled"

	// Connected means that a cluster has opened a stream.
	Connected = "Connected"

	// NotEnrolled means that no cluster has claimed the Spoke.
	// Fix: Run `hubward join`. If you have, see NotConnected.
	NotEnrolled = "NotEnrolled"

	// NoStream means that the cluster has enrolled, but has not connected yet.
	// Fix: See NotConnected.
	NoStream = "NoStream"

	// Disconnected means that the cluster's stream has ended.
	// Fix: `hubward describe spoke` says when and why. Then run `hubward doctor` on the cluster.
	Disconnected = "Disconnected"

	// GatewayLost means that the replica that held the cluster's stream is gone.
	// Fix: Check the hub's pods, and the load balancer in front of them.
	GatewayLost = "GatewayLost"

	// ReportNotSaved means that the hub cannot write the cluster's SpokeReport, so no policy counts that
	// cluster as ready, even if it is connected.
	// Fix: Remove the admission rule, quota or missing right that the message names.
	ReportNotSaved = "ReportNotSaved"

	// NoTunnel means that the cluster is connected, but its second connection, for `access.enabled` or
	// `discovery.relay`, does not stay open. Nobody reaches its API server through the hub. A Reservation
	// that is relayed to it has this reason too.
	// Fix: Follow the Spoke's message. Whatever stands between the cluster and the gateway must allow it
	// several connections.
	NoTunnel = "NoTunnel"

	// Revoked means that the Spoke's `spec.revoked` is true.
	// Fix: Run `hubward revoke --undo`.
	Revoked = "Revoked"

	// NotConnected means that the cluster cannot enrol, or the hub refuses it. It is an event on the
	// cluster's ConfigMap `hubward-spoke`.
	// Fix: Follow the message. Troubleshooting lists the usual ones.
	NotConnected = "NotConnected"

	// DuplicateIdentity means that two processes use one key.
	// Fix: Give the clone a `clusterName` and a token of its own, and delete its Secret
	// `hubward-identity`. If you know of no clone, the key may be stolen.
	DuplicateIdentity = "DuplicateIdentity"

	// Left means that the cluster has left its fleet, and dials no hub.
	// Fix: Run `hubward join` to bring it back.
	Left = "Left"

	// ClusterNotServed means that a spoke cannot serve a hosted cluster.
	// Fix: Correct the kubeconfig in the Secret that has the event, or that cluster's chart.
	ClusterNotServed = "ClusterNotServed"
)
