package render

import (
	"maps"
	"slices"
	"strings"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/source"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Snapshots name the content that a revision's Secrets and ConfigMaps have. A key is
// KIND/NAME, and a value is a snapshot's ID. It is a stored format.
type Snapshots map[string]string

// ChangedSince returns the keys that had other content in earlier, in order.
func (s Snapshots) ChangedSince(earlier Snapshots) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(ref string) bool { return earlier[ref] == "" || earlier[ref] == s[ref] })
}

// Ref returns the key's name in Snapshots.
func (k SharedKey) Ref() string { return string(k.Kind) + "/" + k.Name }

// KeyOfRef is the inverse of Ref.
func KeyOfRef(ref, namespace string) SharedKey {
	kind, name, _ := strings.Cut(ref, "/")
	return SharedKey{spokev1.ReferenceKind(kind), namespace, name}
}

// SnapshotKey is where Shared has a snapshot.
func SnapshotKey(id string) SharedKey { return SharedKey{Kind: "Snapshot", Name: id} }

// SnapshotID identifies content under its key. It is keyed, since whoever may read a
// revision can read the ID.
func (s *Shared) SnapshotID(key SharedKey, content *linkv1.Attachment) string {
	return s.digest(appendCanonical([]byte(key.Namespace), content)).String()
}

// Snapshot returns the content that key had, or nil if the snapshot is missing.
func (s *Shared) Snapshot(key SharedKey, id string) *linkv1.Attachment {
	kept := s.Get(SnapshotKey(id))
	if kept == nil {
		return nil
	}
	return &linkv1.Attachment{Kind: string(key.Kind), Name: key.Name, Type: kept.GetType(), Data: kept.GetData(), Text: kept.GetText()}
}

// WithSnapshots makes a new renderer use these snapshots, and the live content of any other
// Secret or ConfigMap. With needsLive, one that is no longer shared is a fault all the same.
func (r *Renderer) WithSnapshots(snapshots Snapshots, needsLive bool) *Renderer {
	r.snapshots, r.needsLive = snapshots, needsLive
	return r
}

// RendersWith reports whether the renderer was made with these inputs.
func (r *Renderer) RendersWith(pins source.Pins, snapshots Snapshots, needsLive bool) bool {
	return maps.Equal(r.pins, pins) && maps.Equal(r.snapshots, snapshots) && (r.needsLive == needsLive || len(snapshots) == 0)
}

// LostSource returns a fault if a spoke needs the snapshot of something that is no longer shared.
func (r *Renderer) LostSource(spoke *hubv1.Spoke) *hubv1.Cause {
	if len(r.snapshots) == 0 {
		return nil
	}
	for _, key := range r.Check(spoke).References {
		if r.snapshots[key.Ref()] != "" && r.shared.Get(key) == nil {
			return notShared("spec.template", key)
		}
	}
	return nil
}

func notShared(field string, key SharedKey) *hubv1.Cause {
	return fault(reasons.ReferenceNotShared, `%s: %s %s/%s does not exist, or lacks the label %s: "true"`, field, key.Kind, key.Namespace, key.Name, hubv1.ShareLabel)
}

// attachment returns what travels for a reference. The caller holds mu.
func (r *Renderer) attachment(key SharedKey, field string) (*linkv1.Attachment, *hubv1.Cause) {
	r.used.Insert(key)
	live, id := r.shared.Get(key), r.snapshots[key.Ref()]
	if live == nil && (id == "" || r.needsLive) {
		return nil, notShared("spec.template."+field, key)
	}
	if id == "" {
		return live, nil
	}
	r.used.Insert(SnapshotKey(id))
	if kept := r.shared.Snapshot(key, id); kept != nil {
		return kept, nil
	}
	return nil, fault(reasons.SnapshotMissing, "the hub lacks its Secret %s, which has this revision's content of the %s %s", names.SnapshotPrefix+id, key.Kind, key.Name)
}
