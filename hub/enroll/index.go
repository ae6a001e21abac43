package enroll

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// The cache indexes JoinTokens by the bucket of their secret's hash, and Spokes by their tokenID.
const (
	bySecret = "enroll.secret"
	byToken  = "enroll.token"
)

// Index prepares the cache for a Service. It must be called before that starts.
func Index(ctx context.Context, cache client.FieldIndexer) error {
	return errors.Join(
		cache.IndexField(ctx, &hubv1.JoinToken{}, bySecret, func(obj client.Object) []string {
			return []string{bucket(obj.(*hubv1.JoinToken).Spec.SecretSHA256)}
		}),
		cache.IndexField(ctx, &hubv1.Spoke{}, byToken, func(obj client.Object) []string {
			return []string{obj.GetAnnotations()[hubv1.JoinTokenAnnotation]}
		}),
	)
}

// bucket shortens a hash for the index. The whole hashes are then compared in constant time.
func bucket(hash string) string { return names.DigestOf(hash).Short() }

// tokenID identifies a token on the Spokes that it has admitted. Unlike a UID, it survives a restore.
// It changes when the token gets a new secret.
func tokenID(token *hubv1.JoinToken) string {
	return names.DigestOf(token.Name + "/" + token.Spec.SecretSHA256).String()
}
