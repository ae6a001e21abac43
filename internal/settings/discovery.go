package settings

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Discovery is what buyers of this cluster's capacity get.
type Discovery struct {
	APIAddress    string                                 `json:"apiAddress"`
	Relay         bool                                   `json:"relay"`
	APIServerName string                                 `json:"apiServerName"`
	APICA         string                                 `json:"apiCA"`
	PublicCA      bool                                   `json:"publicCA"`
	TokenLifetime metav1.Duration                        `json:"tokenLifetime"`
	Egress        []networkingv1.NetworkPolicyEgressRule `json:"egress"`
}

// GivesKubeconfigs reports whether buyers have a way to this cluster's API server.
func (d Discovery) GivesKubeconfigs() bool { return d.APIAddress != "" || d.Relay }
