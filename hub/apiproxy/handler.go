package apiproxy

import (
	"net/http"
	"net/url"

	authorizationv1 "k8s.io/api/authorization/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/access"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/tunnel"
	"github.com/hubward/hubward/internal/wire"
)

// maxRequestsPerCluster bounds the requests in flight on one replica, watches and shells included.
const maxRequestsPerCluster = 500

// warningCode marks the warnings that Kubernetes clients show.
const warningCode = 299

// Clusters sends a request to the cluster that its URL's host names.
type Clusters interface {
	http.RoundTripper

	// Find returns a cluster's Spoke, or why it cannot be reached.
	Find(cluster string) (*hubv1.Spoke, error)
}

type handler struct {
	frontProxy authenticator.Request
	api        client.Writer
	clusters   Clusters
	inFlight   limit.Counts
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, known, err := h.frontProxy.AuthenticateRequest(r)
	if err != nil || !known || caller.User.GetName() == user.Anonymous {
		tunnel.Fail(w, tunnel.Errorf(http.StatusUnauthorized, "clusters are reached only through the hub's API server, by a user whom it has authenticated"))
		return
	}
	if cluster, path, ok := access.SplitPath(r.URL.Path); ok {
		if err = h.forward(w, r, caller.User, cluster, path); err != nil && (path == "/api" || path == "/version") {
			// kubectl and Helm begin with these. They drop the message of a refusal there, but print a warning.
			warning, _ := utilnet.NewWarningHeader(warningCode, "-", text.Line(err.Error(), wire.MaxMessageBytes)) // That line is fit for it.
			w.Header().Set("Warning", warning)
		}
	} else if r.URL.Path == "/apis/"+access.GroupVersion.String() {
		serveDiscovery(w)
	} else {
		err = tunnel.Errorf(http.StatusNotFound, "a cluster's API is served under %s", access.Server("", "NAME"))
	}
	if err != nil {
		tunnel.Fail(w, err)
	}
}

func (h *handler) forward(w http.ResponseWriter, r *http.Request, caller user.Info, cluster, path string) error {
	if err := h.admit(r, caller, cluster); err != nil {
		return err
	}
	release, ok := h.inFlight.Take(cluster, maxRequestsPerCluster)
	if !ok {
		limit.Access.Met()
		return tunnel.Errorf(http.StatusTooManyRequests, "the cluster %s has %d requests and watches open through this replica of the hub", cluster, maxRequestsPerCluster)
	}
	defer release()
	tunnel.Forward(w, r, h.clusters, func(out *http.Request) {
		out.URL, out.Host = &url.URL{Scheme: "http", Host: cluster, Path: tunnel.ProxyPath + path, RawQuery: r.URL.RawQuery}, ""
		access.DropIdentity(out.Header)
		out.Header[access.UserHeader], out.Header[access.GroupHeader] = []string{caller.GetName()}, caller.GetGroups()
	}, func(answer *http.Response) error { return checkAnswer(answer, cluster) })
	return nil
}

func (h *handler) admit(r *http.Request, caller user.Info, cluster string) error {
	spoke, err := h.clusters.Find(cluster)
	switch {
	case err != nil:
		return err
	case !spoke.Status.Access:
		return tunnel.Errorf(http.StatusForbidden, "the cluster %s has not opted in to access from the hub; its owner can set access.enabled in its spoke chart", cluster)
	case !access.IsUpgrade(r):
		return nil
	}
	who := authorizationv1.SubjectAccessReviewSpec{User: caller.GetName(), UID: caller.GetUID(), Groups: caller.GetGroups(), Extra: map[string]authorizationv1.ExtraValue{}}
	for key, values := range caller.GetExtra() {
		who.Extra[key] = values
	}
	return access.RequireCreate(r.Context(), h.api, who, authorizationv1.ResourceAttributes{
		Group: access.GroupVersion.Group, Version: access.GroupVersion.Version, Resource: access.Resource, Subresource: access.Subresource, Name: cluster,
	})
}

// checkAnswer keeps a cluster from speaking for the hub, under whose name and credentials the client
// reads its answer.
func checkAnswer(answer *http.Response, cluster string) error {
	switch code := answer.StatusCode; {
	case code/100 == 3 && code != http.StatusNotModified:
		return tunnel.Errorf(http.StatusBadGateway, "the cluster %s answered with a redirect, which the hub does not pass on", cluster)
	case code == http.StatusUnauthorized:
		return tunnel.Errorf(http.StatusBadGateway, "the cluster %s does not accept its own spoke's credentials", cluster)
	case code != http.StatusSwitchingProtocols && access.IsUpgrade(answer.Request):
		answer.Header.Set("Connection", "close")
	}
	answer.Header.Del("Set-Cookie")
	answer.Header.Set("Content-Security-Policy", "sandbox")
	return nil
}
