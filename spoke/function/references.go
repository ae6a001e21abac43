package function

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
)

// content is what is kept of a Secret or ConfigMap. The cache has only the
// metadata of most, so each version is read once from the API server.
type content struct {
	version string
	keys    []string
	digest  names.Digest
}

type referenceKey struct {
	kind spokev1.ReferenceKind
	name string
}

func (r referenceKey) empty() client.Object {
	if r.kind == spokev1.SecretReference {
		return &corev1.Secret{}
	}
	return &corev1.ConfigMap{}
}

// contents has what each Function's last reconcile read.
type contents struct{ byFunction sync.Map }

func (c *contents) forget(function types.NamespacedName) { c.byFunction.Delete(function) }

// swap leaves next for the following reconcile, and returns what the last one left.
func (c *contents) swap(function types.NamespacedName, next map[referenceKey]content) map[referenceKey]content {
	last, _ := c.byFunction.Swap(function, next)
	known, _ := last.(map[referenceKey]content)
	return known
}

// references is the state of the Secrets and ConfigMaps that a Function names.
type references struct {
	versions []spokev1.ReferenceVersion

	// digest covers the content that running pods have read.
	digest names.Digest

	// missing is about the first object or key that is required and absent.
	missing *partStatus
}

func (s *syncer) readReferences(ctx context.Context) (references, error) {
	var (
		refs  references
		read  string
		found = map[referenceKey]content{}
		known = s.contents.swap(client.ObjectKeyFromObject(s.function), found)
	)
	for _, ref := range kinds.FunctionReferences(&s.function.Spec) {
		key := referenceKey{ref.Kind, *ref.Name}
		c, seen := found[key]
		if !seen {
			var err error
			if c, err = s.readContent(ctx, key, known[key]); err != nil {
				return refs, fmt.Errorf("reading the %s %s: %w", key.kind, key.name, err)
			}
			if found[key] = c; c.version != "" {
				refs.versions = append(refs.versions, spokev1.ReferenceVersion{Kind: key.kind, Name: key.name, Version: c.version})
			}
		}
		if !ref.Unread {
			read += c.digest.String()
		}
		if refs.missing == nil && !ref.Optional {
			refs.missing = checkReference(ref, c)
		}
	}
	refs.digest = names.DigestOf(read)
	return refs, nil
}

func checkReference(ref kinds.FunctionReference, c content) *partStatus {
	reason := reasons.ConfigMapMissing
	if ref.Kind == spokev1.SecretReference {
		reason = reasons.SecretMissing
	}
	if c.version == "" {
		return new(failed(reason, "%s names the %s %s, which does not exist", ref.Field, ref.Kind, *ref.Name))
	}
	for _, key := range ref.Keys {
		if !slices.Contains(c.keys, key) {
			return new(failed(reasons.KeyMissing, "%s names the %s %s, which lacks the key %s", ref.Field, ref.Kind, *ref.Name, key))
		}
	}
	return nil
}

// readContent returns no version for an object that does not exist.
func (s *syncer) readContent(ctx context.Context, key referenceKey, known content) (content, error) {
	if len(validation.IsDNS1123Subdomain(key.name)) > 0 {
		return content{}, nil
	}
	name, cached, obj := client.ObjectKey{Namespace: s.function.Namespace, Name: key.name}, key.empty(), key.empty()
	// One that the cache lacks may have been delivered a moment ago.
	if err := s.GetClient().Get(ctx, name, cached); err == nil && !kube.Behind(known.version, cached.GetResourceVersion()) {
		return known, nil
	}
	if err := s.GetAPIReader().Get(ctx, name, obj); apierrors.IsNotFound(err) {
		return content{}, nil
	} else if err != nil {
		return content{}, err
	}

	data, salt := map[string][]byte{}, ""
	switch obj := obj.(type) {
	case *corev1.Secret:
		// Whoever can read the pods must not be able to test guesses against it.
		data, salt = obj.Data, string(obj.UID)
	case *corev1.ConfigMap:
		maps.Copy(data, obj.BinaryData)
		for key, text := range obj.Data {
			data[key] = []byte(text)
		}
	}
	sum, err := names.DigestOfJSON(data)
	return content{version: obj.GetResourceVersion(), keys: slices.Collect(maps.Keys(data)), digest: names.DigestOf(salt + sum.String())}, err
}
