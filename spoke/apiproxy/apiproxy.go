// Package apiproxy serves what the hub sends through a cluster's tunnel: its users' requests, which it
// makes under their names, and buyers' connections, which it passes to the API server unopened.
package apiproxy

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/access"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/tunnel"
)

const dialTimeout = 10 * time.Second

var requests = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

type handler struct {
	settings  settings.Settings
	client    client.Client
	server    *url.URL
	transport http.RoundTripper
}

// New returns the handler for a cluster's tunnel, or nil if its owner allows nothing that needs one.
func New(config *rest.Config, c client.Client, chosen settings.Settings) (http.Handler, error) {
	if !chosen.Access.Enabled && !chosen.Discovery.Relay {
		return nil, nil
	}
	// With HTTP/1.1 a request can be upgraded, and shares no connection with the spoke's own.
	config = rest.CopyConfig(config)
	config.NextProtos, config.DisableCompression = []string{"http/1.1"}, true
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("preparing for the hub's requests: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	return &handler{settings: chosen, client: c, server: server, transport: transport}, err
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := access.NotOptedIn(h.settings.ClusterName)
	if path, ok := strings.CutPrefix(r.URL.Path, tunnel.ProxyPath); ok && h.settings.Access.Enabled {
		err = h.impersonate(w, r, path)
	} else if contract, ok := strings.CutPrefix(r.URL.Path, tunnel.RelayPath); ok && h.settings.Discovery.Relay {
		err = h.relay(w, r, contract)
	}
	if err != nil {
		tunnel.Fail(w, r, err)
	}
}

// impersonate makes a request as the hub's user. Without a user it would have the spoke's own rights.
func (h *handler) impersonate(w http.ResponseWriter, r *http.Request, path string) error {
	name := r.Header.Get(access.UserHeader)
	if name == "" {
		return tunnel.Errorf(http.StatusForbidden, "the hub did not say who makes this request")
	}
	// A hosted cluster's server may be one path among those of other clusters.
	if strings.Contains(path+"/", "/../") {
		return tunnel.Errorf(http.StatusBadRequest, `a path must not contain ".."`)
	}
	who := authorizationv1.SubjectAccessReviewSpec{User: access.Prefix + name, Groups: []string{user.AllAuthenticated}}
	for _, group := range r.Header.Values(access.GroupHeader) {
		who.Groups = append(who.Groups, access.Prefix+group)
	}
	if tunnel.IsUpgrade(r) {
		if err := h.authorizeUpgrade(r.Context(), who, path); err != nil {
			return err
		}
	}
	tunnel.Forward(w, r, h.transport, func(out *http.Request) {
		target := *h.server
		target.Path, target.RawQuery = strings.TrimSuffix(target.Path, "/")+path, r.URL.RawQuery
		out.URL, out.Host = &target, ""
		access.DropIdentity(out.Header)
		out.Header[authenticationv1.ImpersonateUserHeader], out.Header[authenticationv1.ImpersonateGroupHeader] = []string{who.User}, who.Groups
	}, func(*http.Response) error { return nil })
	return nil
}

// authorizeUpgrade asks for the right to create, as Kubernetes itself does for pods from version 1.35.
// A watch or a log over WebSocket only reads.
func (h *handler) authorizeUpgrade(ctx context.Context, who authorizationv1.SubjectAccessReviewSpec, path string) error {
	info, err := requests.NewRequestInfo(&http.Request{Method: http.MethodPost, URL: &url.URL{Path: path}})
	if err != nil {
		return tunnel.Errorf(http.StatusBadRequest, "%v", err)
	}
	if info.Subresource == "" || info.Subresource == "log" {
		return nil
	}
	return access.RequireCreate(ctx, h.client, who, authorizationv1.ResourceAttributes{
		Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource, Subresource: info.Subresource, Namespace: info.Namespace, Name: info.Name,
	})
}

// relay joins a buyer to the API server, which checks the buyer's token itself.
func (h *handler) relay(w http.ResponseWriter, r *http.Request, contract string) error {
	var allocation spokev1.Allocation
	if err := h.client.Get(r.Context(), client.ObjectKey{Name: contract}, &allocation); err != nil || allocation.Status.Credentials == nil {
		return tunnel.Errorf(http.StatusForbidden, "the provider %s gives no access under the contract %q", h.settings.ClusterName, contract)
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	server, err := dialer.DialContext(r.Context(), "tcp", net.JoinHostPort(h.server.Hostname(), cmp.Or(h.server.Port(), "443")))
	if err != nil {
		return fmt.Errorf("the provider %s cannot reach its own API server", h.settings.ClusterName)
	}
	tunnel.Splice(w, r, server)
	return nil
}
