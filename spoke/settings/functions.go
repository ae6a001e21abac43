package settings

// Functions is what Functions may do on this cluster.
type Functions struct{}
