package reasons

// Upgrades of spokes.
//
// A SpokeUpgrade gives these reasons, and its policy shows them for each cluster.
const (
	// Upgraded means that the spoke runs this version, and has connected to its hub.
	Upgraded = "Upgraded"

	// Upgrading means that the cluster is upgrading its spoke, is going back, or waits to begin.
	// Fix: If it lasts, follow the message.
	Upgrading = "Upgrading"

	// UpgradeRefused means that the spoke's Helm release cannot be upgraded from the hub. Nothing has
	// changed, and the cluster tries again when its owner next changes the release.
	// Fix: Follow the message, or leave the cluster out.
	UpgradeRefused = "UpgradeRefused"

	// UpgradeFailed means that the new spoke did not start or did not connect. The message says why,
	// and whether the cluster has gone back.
	// Fix: Name another version. To try the same one again, run `hubward rollout retry` after a rollback,
	// or else change the template's `timeout`.
	UpgradeFailed = "UpgradeFailed"

	// VersionChanged means that the cluster had this version, and its owner has since installed another.
	// Fix: Name that version, or leave the cluster out.
	VersionChanged = "VersionChanged"
)
