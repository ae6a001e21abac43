package v1alpha1

const (
	// ShareLabel is "true" on a Secret or ConfigMap that may travel with the
	// policies that name it. No others leave the hub.
	ShareLabel = "hubward.dev/share"

	// KeyAnnotation pins a Spoke's public key, as the hexadecimal SHA-256 of
	// its SubjectPublicKeyInfo. It is an annotation so that backups keep it,
	// and so that applying the Spoke again leaves it alone.
	KeyAnnotation = "hubward.dev/key-sha256"

	// JoinedAtAnnotation is when a Spoke's cluster enrolled, as RFC 3339.
	JoinedAtAnnotation = "hubward.dev/joined-at"

	// CheckedLabelsAnnotation is the hub's record of a Spoke's labels: those that it has
	// checked against the brake, and the earlier ones that some policies still go by.
	CheckedLabelsAnnotation = "hubward.dev/checked-labels"

	// HeldLabel is on a Tombstone that clusters do not act on yet. It is HeldPending while
	// the hub looks for more deletions, and then "true" if there were too many. Removing
	// the label confirms the withdrawal.
	HeldLabel = "hubward.dev/held"

	// HeldPending is the value of HeldLabel until the hub has decided.
	HeldPending = "pending"

	// TombstoneFinalizer holds a deleted policy until its Tombstone is written.
	TombstoneFinalizer = "hubward.dev/tombstone"
)
