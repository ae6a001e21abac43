package access

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/tunnel"
)

// The headers in which the hub tells a spoke who is calling.
const (
	UserHeader  = "Hubward-User"
	GroupHeader = "Hubward-Group"
)

// Prefix begins the name of a hub's user or group on a cluster. The spoke adds it, so that no hub can
// act as one of the cluster's own users.
const Prefix = "hubward:"

// identifying are the beginnings of the headers that carry a credential or an identity.
var identifying = []string{"authorization", "cookie", "impersonate-", "x-remote-", "hubward-"}

// DropIdentity deletes every header that says who is calling.
func DropIdentity(header http.Header) {
	for name := range header {
		if slices.ContainsFunc(identifying, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(name), prefix) }) {
			delete(header, name)
		}
	}
}

// NotOptedIn returns the refusal for a cluster whose owner does not allow what was asked.
func NotOptedIn(cluster string) error {
	return tunnel.Errorf(http.StatusForbidden, "the cluster %s has not opted in; its owner can set access.enabled in its spoke chart, or discovery.relay for its buyers", cluster)
}

// RequireCreate returns an error unless the user may create the resource. A WebSocket begins with a GET,
// so without this check a role that may only read could run commands in pods.
func RequireCreate(ctx context.Context, api client.Writer, who authorizationv1.SubjectAccessReviewSpec, what authorizationv1.ResourceAttributes) error {
	what.Verb, who.ResourceAttributes = "create", &what
	review := &authorizationv1.SubjectAccessReview{Spec: who}
	if err := api.Create(ctx, review); err != nil {
		return tunnel.Errorf(http.StatusBadGateway, "asking whether %s may open this connection: %v", who.User, err)
	}
	if !review.Status.Allowed {
		return tunnel.Errorf(http.StatusForbidden, "user %q cannot create resource %q named %q, which exec, attach and port-forward need",
			who.User, fmt.Sprint(what.Resource, "/", what.Subresource), what.Name)
	}
	return nil
}
