package settings

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Prometheus is where a cluster's history of usage is kept. With no address,
// there is none.
type Prometheus struct {
	Address string `json:"address"`

	// ClusterLabel tells this cluster's series from others' in a shared store.
	ClusterLabel struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"clusterLabel"`

	Headers map[string]string `json:"headers"`

	HeadersSecretRef     corev1.LocalObjectReference `json:"headersSecretRef"`
	CredentialsSecretRef corev1.LocalObjectReference `json:"credentialsSecretRef"`
	TLSSecretRef         corev1.LocalObjectReference `json:"tlsSecretRef"`

	ServerName         string `json:"serverName"`
	InsecureSkipVerify bool   `json:"insecureSkipVerify"`

	Compression bool `json:"compression"`

	// Timeout bounds each query.
	Timeout metav1.Duration `json:"timeout"`
}

// Recommendations is what rules may do on a cluster.
type Recommendations struct {
	// AllowAdoption is true if the chart grants the rights to change workloads.
	AllowAdoption bool `json:"allowAdoption"`

	// CustomWorkloads are the other kinds that the chart grants rights on.
	CustomWorkloads []metav1.GroupResource `json:"customWorkloads"`
}
