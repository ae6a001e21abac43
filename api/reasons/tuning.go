package reasons

// Tuning.
//
// These are about one node of a Tuning.
const (
	// InvalidProfile means that a profile does not parse, or has an unknown section, function or variable,
	// or a wrong value.
	// Fix: Correct the line or key that the message names.
	InvalidProfile = "InvalidProfile"

	// ProfileNotFound means that a rule or an include names a profile that does not exist.
	// Fix: Define it, or write `-name` to make the include optional.
	ProfileNotFound = "ProfileNotFound"

	// CircularInclude means that profiles include each other.
	// Fix: Remove one of the includes.
	CircularInclude = "CircularInclude"

	// CommandsNotAllowed means that the tuning would run a program.
	// Fix: Remove that part, or have the cluster's owner allow commands.
	CommandsNotAllowed = "CommandsNotAllowed"

	// KeyNotFound means that the node's kernel lacks a key or a file.
	// Fix: Correct it, load its module, or select other nodes.
	KeyNotFound = "KeyNotFound"

	// KeyUnreadable means that a value cannot be read, so it could not be put back.
	// Fix: Remove the key. It is an action, such as `net.ipv4.route.flush`, or a list.
	KeyUnreadable = "KeyUnreadable"

	// ValueRejected means that the kernel refuses a value, or takes only a part of it. The other keys
	// apply.
	// Fix: Correct the value.
	ValueRejected = "ValueRejected"

	// KubeletProtected means that the node's kubelet has `protectKernelDefaults`, and would not start again
	// with this value. The other keys apply.
	// Fix: Remove the key, or turn the kubelet's option off first.
	KubeletProtected = "KubeletProtected"

	// KubeletRestartRequired means that the Node's capacity differs from the kernel's huge pages.
	// Fix: Restart the kubelet, which counts them only when it starts.
	KubeletRestartRequired = "KubeletRestartRequired"

	// RebootRequired means that a setting which is read only at boot was added, changed or withdrawn.
	// Fix: Reboot the node.
	RebootRequired = "RebootRequired"

	// Applying means that TuneD is applying the profile.
	Applying = "Applying"

	// TuneDUnavailable means that the profile needs TuneD, and the agent has none or is not on a real
	// node.
	// Fix: Use Hubward's node image, or keep to the sections that the agent applies itself.
	TuneDUnavailable = "TuneDUnavailable"

	// TuneDFailed means that TuneD logged an error, found that a setting did not take, or could not put an
	// original back. The other settings apply.
	// Fix: Follow the message. TuneD tries again after 5 seconds, and then less often, down to every 10
	// minutes.
	TuneDFailed = "TuneDFailed"

	// RestoreFailed means that the kernel refuses an original value, as with `kernel.modules_disabled`.
	// Fix: Reboot the node.
	RestoreFailed = "RestoreFailed"
)
