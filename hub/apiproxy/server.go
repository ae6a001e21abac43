// Package apiproxy is the aggregated API through which the hub's users reach clusters. The hub's API
// server has authenticated, authorized and audited each request before it gets here.
package apiproxy

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/access"
	"github.com/hubward/hubward/internal/tunnel"
)

// authenticationConfigMap, in kube-system, is where an API server says how an aggregated API can know it.
const authenticationConfigMap = "extension-apiserver-authentication"

// Server serves the API on every replica.
type Server struct {
	Address     string
	Credentials *trust.Credentials
	Config      *rest.Config
	API         client.Writer

	// Clusters sends a request to the cluster that its URL's host names.
	Clusters http.RoundTripper
}

// Start serves until ctx ends.
func (s *Server) Start(ctx context.Context) error {
	frontProxy, err := followFrontProxy(ctx, s.Config)
	if err != nil {
		return fmt.Errorf("reading the ConfigMap kube-system/%s, which access.enabled needs: %w", authenticationConfigMap, err)
	}
	listener, err := tls.Listen("tcp", s.Address, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		ClientAuth:     tls.RequestClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.Credentials.Current().Serving(), nil },
	})
	if err != nil {
		return fmt.Errorf("opening the port for access to clusters: %w", err)
	}
	return tunnel.Serve(ctx, listener, &handler{frontProxy: frontProxy, api: s.API, clusters: s.Clusters})
}

// followFrontProxy returns an authenticator that believes the hub's API server about who is calling,
// and nobody else.
func followFrontProxy(ctx context.Context, config *rest.Config) (authenticator.Request, error) {
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	ca, err := dynamiccertificates.NewDynamicCAFromConfigMapController("front-proxy", metav1.NamespaceSystem, authenticationConfigMap, "requestheader-client-ca-file", api)
	if err != nil {
		return nil, err
	}
	headers := headerrequest.NewRequestHeaderAuthRequestController(authenticationConfigMap, metav1.NamespaceSystem, api,
		"requestheader-username-headers", "requestheader-uid-headers", "requestheader-group-headers", "requestheader-extra-headers-prefix", "requestheader-allowed-names")
	// With no allowed names yet, any certificate from the CA would pass, so these are read first.
	if err := headers.RunOnce(ctx); err != nil {
		return nil, err
	}
	go headers.Run(ctx, 1)
	go ca.Run(ctx, 1)
	type list = headerrequest.StringSliceProviderFunc
	return headerrequest.NewDynamicVerifyOptionsSecure(ca.VerifyOptions, list(headers.AllowedClientNames),
		list(headers.UsernameHeaders), list(headers.UIDHeaders), list(headers.GroupHeaders), list(headers.ExtraHeaderPrefixes)), nil
}

// serveDiscovery lists only the subresource, so that `kubectl get clusters` keeps meaning another API's.
func serveDiscovery(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(metav1.APIResourceList{ // The client has gone.
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: access.GroupVersion.String(),
		APIResources: []metav1.APIResource{{
			Name: access.Resource + "/" + access.Subresource, Kind: "ClusterProxy", Verbs: []string{"create", "delete", "get", "patch", "update"},
		}},
	})
}
