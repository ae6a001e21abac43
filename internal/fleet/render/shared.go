package render

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// SharedKey names a shared Secret or ConfigMap.
type SharedKey struct {
	Kind            spokev1.ReferenceKind
	Namespace, Name string
}

func (k SharedKey) is(ref hubv1.SiteReference) bool {
	return ref.Name == k.Name && (ref.Kind == "" || ref.Kind == k.Kind)
}

// Shared holds the Secrets and ConfigMaps that may be sent to clusters. The zero value is empty.
type Shared struct {
	mu        sync.RWMutex
	byKey     map[SharedKey]*linkv1.Attachment
	digestKey []byte
}

// SetDigestKey sets the key for the hashes that cover attachments. After a change,
// the caller must have every Renderer ForgetAll.
func (s *Shared) SetDigestKey(key []byte) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed, s.digestKey = !bytes.Equal(s.digestKey, key), key
	return changed
}

func (s *Shared) digest(content []byte) names.Digest {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return names.KeyedDigest(s.digestKey, content)
}

// Set stores an attachment, or removes it if that is nil. After a change, the
// caller must have every Renderer Forget the key.
func (s *Shared) Set(key SharedKey, attachment *linkv1.Attachment) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.byKey[key]
	if attachment == nil {
		delete(s.byKey, key)
		return before != nil
	}
	if s.byKey == nil {
		s.byKey = map[SharedKey]*linkv1.Attachment{}
	}
	attachment.Kind, attachment.Name = string(key.Kind), key.Name
	s.byKey[key] = attachment
	return !proto.Equal(before, attachment)
}

// Get returns an attachment, or nil.
func (s *Shared) Get(key SharedKey) *linkv1.Attachment {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byKey[key]
}

// In returns the keys in a namespace, in order. Snapshots are in none.
func (s *Shared) In(namespace string) (keys []SharedKey) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for key := range s.byKey {
		if key.Namespace == namespace {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b SharedKey) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return keys
}
