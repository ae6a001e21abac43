package enroll

import (
	"crypto/subtle"
	"path"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/meta"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/wire"
)

const newToken = "make a new one with: hubward token create"

// pinned reports whether the Spoke, which may be nil, has the request's key.
func pinned(spoke *hubv1.Spoke, req request) bool {
	return spoke != nil && spoke.Annotations[hubv1.KeyAnnotation] == req.key
}

func hasSecret(token *hubv1.JoinToken, hash string) bool {
	return subtle.ConstantTimeCompare([]byte(token.Spec.SecretSHA256), []byte(hash)) == 1
}

// chooseToken returns the first token with this secret that admits the request.
func chooseToken(tokens []hubv1.JoinToken, secret string, req request, now time.Time) (*hubv1.JoinToken, error) {
	if secret == "" {
		return nil, status.Errorf(codes.Unauthenticated,
			"the hub does not know this key for %q, and no join token was given; %s %[1]s", req.name, newToken)
	}
	refusal := status.Errorf(codes.Unauthenticated, "the join token matches no JoinToken on this hub; %s %s", newToken, req.name)
	hash := wire.TokenHash(secret)
	for i := range tokens {
		if token := &tokens[i]; hasSecret(token, hash) {
			if refusal = checkToken(token, req, now); refusal == nil {
				return token, nil
			}
		}
	}
	return nil, refusal
}

func checkToken(token *hubv1.JoinToken, req request, now time.Time) error {
	allows := func(pattern string) bool {
		matched, _ := path.Match(pattern, req.name) // The schema admits only valid patterns.
		return matched
	}
	switch {
	case !now.Before(token.Spec.ExpiresAt.Time):
		return status.Errorf(codes.PermissionDenied, "the join token expired at %s; %s %s",
			token.Spec.ExpiresAt.UTC().Format(time.RFC3339), newToken, req.name)
	case !slices.ContainsFunc(token.Spec.Names, allows):
		return status.Errorf(codes.PermissionDenied, "the join token does not allow the name %q; correct clusterName, or %s %[1]s",
			req.name, newToken)
	case len(token.Status.Uses) >= int(token.Spec.MaxUses) && !slices.Contains(token.Status.Uses, req.use()):
		return status.Errorf(codes.PermissionDenied, "the join token is used up (maxUses is %d); %s %s",
			token.Spec.MaxUses, newToken, req.name)
	}
	return nil
}

func checkRevoked(spoke *hubv1.Spoke) error {
	if spoke != nil && spoke.Spec.Revoked {
		return status.Errorf(codes.PermissionDenied, "the Spoke %q is revoked on the hub", spoke.Name)
	}
	return nil
}

// checkClaim says whether a token may pin a new key on the Spoke, which may be
// nil.
func checkClaim(spoke *hubv1.Spoke, token *hubv1.JoinToken) error {
	if spoke == nil || spoke.Annotations[hubv1.KeyAnnotation] == "" {
		return nil
	}
	if !token.Spec.Replace {
		return status.Errorf(codes.AlreadyExists,
			"the Spoke %q has enrolled with another key; if this cluster was rebuilt, use a token from: hubward token create %[1]s --replace", spoke.Name)
	}
	if meta.IsStatusConditionTrue(spoke.Status.Conditions, hubv1.ConnectedCondition) {
		return status.Errorf(codes.AlreadyExists, "the Spoke %q is connected with another key; only a disconnected one can be replaced", spoke.Name)
	}
	return nil
}
