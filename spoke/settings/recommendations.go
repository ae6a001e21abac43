package settings

// Prometheus is where history is read.
type Prometheus struct{}

// Recommendations is what rules may do on this cluster.
type Recommendations struct{}
