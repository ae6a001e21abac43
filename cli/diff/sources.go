package diff

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/fetch"
)

// allowedPrefixFlag is how the hub's chart passes on each of sources.allowedPrefixes.
const allowedPrefixFlag = "--allowed-source-prefix="

// sources gets charts and artifacts, each once, with the user's own network and rights.
type sources struct {
	hub fleet.Hub

	// proposed are the Secrets among the user's files, which count before the hub's.
	proposed map[client.ObjectKey]*corev1.Secret

	// allowed returns the prefixes that bind a namespaced policy, or nil if they are not known.
	allowed func() *fetch.Prefixes

	fetched map[sourceKey]fetched
}

// sourceKey has the policy, because one policy's login must not fetch for another.
type sourceKey struct {
	policy kinds.Key
	id     string
}

type fetched struct {
	archive []byte
	err     error
}

func newSources(ctx context.Context, hub fleet.Hub, proposed map[client.ObjectKey]*corev1.Secret, notes io.Writer) *sources {
	allowed := sync.OnceValue(func() *fetch.Prefixes {
		deployment := &appsv1.Deployment{}
		if hub.Get(ctx, client.ObjectKey{Namespace: hub.Namespace, Name: names.Hub}, deployment) != nil {
			fmt.Fprintf(notes, "Assuming that the hub's sources.allowedPrefixes cover each BundlePolicy's source, since the Deployment %s/%s cannot be read.\n", hub.Namespace, names.Hub)
			return nil
		}
		prefixes := fetch.Prefixes{}
		for _, container := range deployment.Spec.Template.Spec.Containers {
			for _, arg := range container.Args {
				if prefix, ok := strings.CutPrefix(arg, allowedPrefixFlag); ok {
					prefixes = append(prefixes, prefix)
				}
			}
		}
		return &prefixes
	})
	return &sources{hub: hub, proposed: proposed, allowed: allowed, fetched: map[sourceKey]fetched{}}
}

// allowedFor returns the prefixes that bind a policy. They also keep a tenant's policy from
// sending requests from the machine of an administrator who previews it.
func (s *sources) allowedFor(policy kinds.Key) *fetch.Prefixes {
	if policy.Namespace == "" {
		return nil
	}
	return s.allowed()
}

// archive returns a policy's chart or artifact. The hub's copy is used only where one of the
// policy's revisions pins it, so naming a digest gives no access to another policy's archive.
func (s *sources) archive(ctx context.Context, policy *placement.Policy, ref source.Ref) ([]byte, error) {
	key := sourceKey{policy.Key, ref.ID()}
	found, known := s.fetched[key]
	if known {
		return found.archive, found.err
	}
	if pins(policy, ref.Digest) {
		found.archive, found.err = source.Store{API: s.hub, Namespace: s.hub.Namespace}.Get(ctx, ref.Digest)
	}
	if found.archive == nil {
		found.archive, found.err = s.download(ctx, policy.Key, ref)
	}
	s.fetched[key] = found
	if found.err == nil {
		ref.Digest = source.Digest(found.archive)
		s.fetched[sourceKey{policy.Key, ref.ID()}] = found
	}
	return found.archive, found.err
}

func pins(policy *placement.Policy, digest string) bool {
	for _, stored := range policy.Revisions {
		for _, pin := range stored.Pins {
			if digest != "" && pin.Digest == digest {
				return true
			}
		}
	}
	return false
}

// download goes on without a login that the user may not read, since the source may be public.
func (s *sources) download(ctx context.Context, policy kinds.Key, ref source.Ref) ([]byte, error) {
	opts := fetch.Options{Allowed: s.allowedFor(policy)}
	var loginErr error
	if login := ref.CredentialsSecretRef; login != nil {
		opts.Credentials, loginErr = s.secret(ctx, policy, login.Name)
	}
	archive, err := fetch.Archive(ctx, ref, opts)
	if err != nil && loginErr != nil {
		err = fmt.Errorf("%w; %w", err, loginErr)
	}
	return archive, err
}

// secret returns one of a policy's Secrets.
func (s *sources) secret(ctx context.Context, policy kinds.Key, name string) (*corev1.Secret, error) {
	key := client.ObjectKey{Namespace: cmp.Or(policy.Namespace, s.hub.Namespace), Name: name}
	if secret := s.proposed[key]; secret != nil {
		return secret, nil
	}
	secret := &corev1.Secret{}
	if err := s.hub.Get(ctx, key, secret); err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", key, err)
	}
	return secret, nil
}
