package v1alpha1

const (
	// ShareLabel is "true" on a Secret or ConfigMap that may travel with the
	// policies that name it. No others leave the hub.
	ShareLabel = "hubward.dev/share"

	// KeyAnnotation pins a Spoke's public key, as the hexadecimal SHA-256 of
	// its SubjectPublicKeyInfo. It is an annotation so that backups keep it,
	// and so that applying the Spoke again leaves it alone.
	KeyAnnotation = "hubward.dev/key-sha256"

	// TombstoneFinalizer holds a deleted policy until its Tombstone is written.
	TombstoneFinalizer = "hubward.dev/tombstone"
)
