package reasons

// Registries.
//
// These are about one node of a RegistryConfig.
const (
	// InvalidReference means that a key of a Secret or ConfigMap is missing or malformed.
	// Fix: Correct the key that the message names.
	InvalidReference = "InvalidReference"

	// VerifyFailed means that a mirror did not serve the image.
	// Fix: Follow the message.
	VerifyFailed = "VerifyFailed"

	// FallingBack means that a mirror did not serve the image to a new node, whose pulls have another
	// source. The node has the config, and loses its start-up taint.
	// Fix: Follow the message.
	FallingBack = "FallingBack"

	// PullSecretsExposed means that the runtime would offer pull secrets to a mirror that is `http://`, or
	// that serves `"*"`.
	// Fix: Use `https://` and name the registries, or set the mirror's `allowPullSecrets`.
	PullSecretsExposed = "PullSecretsExposed"

	// ConfigPathUnset means that containerd has no `config_path`, so it reads no `hosts.toml`.
	// Fix: Set it and restart containerd, or set the chart's `nodeAgent.manageContainerdConfig`.
	ConfigPathUnset = "ConfigPathUnset"

	// ConfigPathIgnored means that containerd's `config_path` does not take effect.
	// Fix: Change the line that the message names, and restart containerd.
	ConfigPathIgnored = "ConfigPathIgnored"

	// InlineMirrors means that `config.toml` has `registry.mirrors` or `registry.configs.*.tls`.
	// Fix: Move them into the policy.
	InlineMirrors = "InlineMirrors"

	// RestartNeeded means that `config.toml` changed after containerd started. Version 2 does not report
	// its `config_path`, so any edit from before the first policy counts.
	// Fix: Restart containerd.
	RestartNeeded = "RestartNeeded"

	// RestartFailed means that containerd did not come back from a restart.
	// Fix: Read its log. Then set `config_path` and restart it by hand, or leave the node out.
	RestartFailed = "RestartFailed"

	// RuntimeConfigInvalid means that the runtime would refuse one of its files, which is left alone.
	// Fix: Correct the file.
	RuntimeConfigInvalid = "RuntimeConfigInvalid"

	// FlagConflict means that dockerd runs with `--registry-mirror` or `--insecure-registry`.
	// Fix: Move the setting into `daemon.json`.
	FlagConflict = "FlagConflict"

	// Overridden means that one of the node's own files keeps the config from taking effect, or would be
	// hidden by it.
	// Fix: Change the file that the message names, or put its settings in the config.
	Overridden = "Overridden"

	// SettingConflict means that two configs give one CRI-O mirror different credentials, or that two
	// registries' folders are linked.
	// Fix: Make the configs agree, or remove the link.
	SettingConflict = "SettingConflict"

	// ReloadFailed means that the runtime does not answer, or did not take the change.
	// Fix: Read its log.
	ReloadFailed = "ReloadFailed"

	// FieldUnsupported means that the node's runtime cannot do what a field asks.
	// Fix: Remove the field, or leave the node out.
	FieldUnsupported = "FieldUnsupported"

	// UnknownRuntime means that the node has a runtime that Hubward does not support, such as one from a snap.
	// Fix: Leave it out with `nodeSelector`.
	UnknownRuntime = "UnknownRuntime"

	// ManagedElsewhere means that the distribution owns the setting.
	// Fix: Make it where the message says.
	ManagedElsewhere = "ManagedElsewhere"

	// Verifying means that the agent is checking that a mirror serves the image.
	Verifying = "Verifying"

	// Reloading means that the runtime is reloading its settings.
	Reloading = "Reloading"

	// AwaitingRestart means that the node waits for its turn to restart containerd.
	// Fix: If it lasts, look for another node with RestartFailed.
	AwaitingRestart = "AwaitingRestart"

	// Restarting means that containerd is restarting.
	Restarting = "Restarting"
)
