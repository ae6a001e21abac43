package reasons

// Functions.
//
// A Function's Ready condition has the worst reason of its parts, each of which has a condition of its
// own.
const (
	// ReplicasReady means that the Function's pods have subscribed to their inputs, and are running.
	ReplicasReady = "ReplicasReady"

	// ScaledToZero means that the Function should have no pods, and has none.
	ScaledToZero = "ScaledToZero"

	// ImagePullBackOff means that the kubelet keeps failing to pull an image.
	// Fix: Check its name, and `pod.imagePullSecrets`.
	ImagePullBackOff = "ImagePullBackOff"

	// ErrImagePull means that the kubelet failed to pull an image.
	// Fix: Check its name, and `pod.imagePullSecrets`.
	ErrImagePull = "ErrImagePull"

	// ErrImageNeverPull means that the node lacks an image that it may not pull.
	// Fix: Load the image, or change the pull policy.
	ErrImageNeverPull = "ErrImageNeverPull"

	// InvalidImageName means that an image's name does not parse.
	// Fix: Correct it.
	InvalidImageName = "InvalidImageName"

	// ImageInspectError means that the container runtime refuses an image, as CRI-O does a short name.
	// Fix: Put the registry in its name, such as `docker.io/`.
	ImageInspectError = "ImageInspectError"

	// CreateContainerConfigError means that the kubelet cannot configure a container.
	// Fix: Run `kubectl describe pod`.
	CreateContainerConfigError = "CreateContainerConfigError"

	// CreateContainerError means that the kubelet cannot create a container.
	// Fix: Run `kubectl describe pod`.
	CreateContainerError = "CreateContainerError"

	// RunContainerError means that the kubelet cannot start a container.
	// Fix: Run `kubectl describe pod`.
	RunContainerError = "RunContainerError"

	// CrashLoopBackOff means that a container keeps crashing.
	// Fix: Run `kubectl logs --previous` for the container that the message names.
	CrashLoopBackOff = "CrashLoopBackOff"

	// Unschedulable means that no node has room for a pod.
	// Fix: Lower `resources`, or add a node.
	Unschedulable = "Unschedulable"

	// SecretMissing means that the Function names a Secret that does not exist.
	// Fix: Create it.
	SecretMissing = "SecretMissing"

	// ConfigMapMissing means that the Function names a ConfigMap that does not exist.
	// Fix: Create it.
	ConfigMapMissing = "ConfigMapMissing"

	// KeyMissing means that a Secret or ConfigMap lacks a key that the Function needs.
	// Fix: Add the key.
	KeyMissing = "KeyMissing"

	// QuotaExceeded means that a quota refused a part or a pod.
	// Fix: Raise the quota, or ask for less.
	QuotaExceeded = "QuotaExceeded"

	// NotAllowed means that the pod asks for more than the cluster's owner allows.
	// Fix: Remove the field that the message names, or widen `functions` in the cluster's chart.
	NotAllowed = "NotAllowed"

	// VPANotInstalled means that `pod.vpa` is set, and the cluster lacks the Vertical Pod Autoscaler.
	// Fix: Install it.
	VPANotInstalled = "VPANotInstalled"

	// NotScaling means that the HorizontalPodAutoscaler has no metrics, or cannot scale. The Function
	// stays Ready.
	// Fix: Check the metrics server.
	NotScaling = "NotScaling"

	// Stopping means that the Function is deleted, and its pods are stopping.
	Stopping = "Stopping"

	// CleaningUp means that the Function is deleted, and a Job is removing its subscription.
	CleaningUp = "CleaningUp"

	// SubscriptionRemoved means that a deleted Function's subscription was removed.
	SubscriptionRemoved = "SubscriptionRemoved"

	// SubscriptionKept means that a deleted Function's subscription was left in place, because the hub
	// has not withdrawn the Function, or still places it on another cluster.
	// Fix: If no other copy uses that broker and subscription, remove it with pulsar-admin.
	SubscriptionKept = "SubscriptionKept"

	// StatefulSetReplaced means that a Function's StatefulSet was deleted and made again, because it
	// differed in a field that cannot be changed.
	StatefulSetReplaced = "StatefulSetReplaced"

	// CleanupAbandoned means that a deleted Function's subscription may remain.
	// Fix: Remove it with pulsar-admin.
	CleanupAbandoned = "CleanupAbandoned"
)
