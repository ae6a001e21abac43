package settings

// Upgrades is whether a SpokeUpgrade may act on this cluster.
type Upgrades struct {
	Enabled bool `json:"enabled"`
}
