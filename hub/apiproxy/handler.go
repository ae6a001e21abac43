package apiproxy

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/access"
	"github.com/hubward/hubward/internal/tunnel"
)

// These bound the requests in flight on one replica, watches and shells included.
const maxRequestsPerCluster, maxRequests = 250, 2000

type handler struct {
	frontProxy authenticator.Request
	api        client.Writer
	clusters   http.RoundTripper
	inFlight   limit.Counts
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, known, err := h.frontProxy.AuthenticateRequest(r)
	if err != nil || !known || caller.User.GetName() == user.Anonymous {
		tunnel.Fail(w, r, tunnel.Errorf(http.StatusUnauthorized, "clusters are reached only through the hub's API server, by a user whom it has authenticated"))
		return
	}
	if cluster, path, ok := access.SplitPath(r.URL.Path); ok {
		err = h.forward(w, r, caller.User, cluster, path)
	} else if r.URL.Path == "/apis/"+access.GroupVersion.String() {
		serveDiscovery(w)
	} else {
		err = tunnel.Errorf(http.StatusNotFound, "a cluster's API is served under %s", access.Server("", "NAME"))
	}
	if err != nil {
		tunnel.Fail(w, r, err)
	}
}

func (h *handler) forward(w http.ResponseWriter, r *http.Request, caller user.Info, cluster, path string) error {
	if tunnel.IsUpgrade(r) {
		if err := h.authorizeUpgrade(r.Context(), caller, cluster); err != nil {
			return err
		}
	}
	for account, most := range map[string]int{cluster: maxRequestsPerCluster, "": maxRequests} {
		release, ok := h.inFlight.Take(account, most)
		if !ok {
			limit.Access.Met()
			return tunnel.Errorf(http.StatusTooManyRequests,
				"a replica of the hub passes on %d requests and watches to one cluster at once, and %d in all", maxRequestsPerCluster, maxRequests)
		}
		defer release()
	}
	tunnel.Forward(w, r, h.clusters, func(out *http.Request) {
		out.URL, out.Host = &url.URL{Scheme: "http", Host: cluster, Path: tunnel.ProxyPath + path, RawQuery: r.URL.RawQuery}, ""
		access.DropIdentity(out.Header)
		out.Header[access.UserHeader], out.Header[access.GroupHeader] = []string{caller.GetName()}, caller.GetGroups()
	}, func(answer *http.Response) error { return checkAnswer(answer, cluster) })
	return nil
}

func (h *handler) authorizeUpgrade(ctx context.Context, caller user.Info, cluster string) error {
	who := authorizationv1.SubjectAccessReviewSpec{User: caller.GetName(), UID: caller.GetUID(), Groups: caller.GetGroups(), Extra: map[string]authorizationv1.ExtraValue{}}
	for key, values := range caller.GetExtra() {
		who.Extra[key] = values
	}
	return access.RequireCreate(ctx, h.api, who, authorizationv1.ResourceAttributes{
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
	}
	// The hub's API server would read a page of any length into memory, to rewrite its links.
	if kind := answer.Header.Get("Content-Type"); kind == "" || strings.Contains(strings.ToLower(kind), "html") {
		answer.Header.Set("Content-Type", "text/plain")
	}
	answer.Header.Del("Set-Cookie")
	answer.Header.Set("Content-Security-Policy", "sandbox")
	return nil
}
