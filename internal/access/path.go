// Package access has what the hub, a spoke and the CLI agree on for reaching a cluster's API
// server through the link.
package access

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// GroupVersion is the aggregated API that the hub serves while its chart has access.enabled.
var GroupVersion = schema.GroupVersion{Group: "access.hubward.dev", Version: "v1alpha1"}

// The hub's RBAC knows a request to a cluster by this resource and subresource, and the cluster's name.
const (
	Resource    = "clusters"
	Subresource = "proxy"
)

// Server returns the URL at which the hub's API server at hubServer serves a cluster's API.
func Server(hubServer, cluster string) string {
	return strings.Join([]string{strings.TrimSuffix(hubServer, "/"), "apis", GroupVersion.String(), Resource, cluster, Subresource}, "/")
}

// SplitPath is the inverse of Server, for a request's path. As the hub's RBAC does, it takes the cluster's
// name from the path as it stands, without resolving "..".
func SplitPath(path string) (cluster, rest string, ok bool) {
	path, ok = strings.CutPrefix(path, "/apis/"+GroupVersion.String()+"/"+Resource+"/")
	cluster, path, _ = strings.Cut(path, "/")
	subresource, rest, _ := strings.Cut(path, "/")
	return cluster, "/" + rest, ok && cluster != "" && subresource == Subresource
}

// Config returns a configuration that reaches a cluster with the user's credentials for the hub.
func Config(hub *rest.Config, cluster string) *rest.Config {
	config := rest.CopyConfig(hub)
	config.Host = Server(hub.Host, cluster)
	return config
}
