package render

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// maxWithContent is how many results a Renderer caches with their content. Of further results, as
	// when each cluster has its own, it caches only the hash.
	maxWithContent = 32

	// maxCached bounds the caches, which clusters that join and leave would otherwise grow.
	maxCached = 20_000
)

// Renderer renders one revision. All clusters that have the same overrides and the same values for the
// placeholders share one result.
type Renderer struct {
	kind      *kinds.Kind
	content   Content
	pins      source.Pins
	namespace string
	shared    *Shared

	// snapshots replace the live Secrets and ConfigMaps. With needsLive, those must still exist.
	snapshots Snapshots
	needsLive bool

	// selections has an item for each override, unless broken is set.
	selections []*Selection
	broken     *hubv1.Cause

	mu       sync.Mutex
	variants map[string]*variant
	results  map[string]Result
	used     sets.Set[SharedKey]
}

// variant is the template after some of the overrides.
type variant struct {
	spec         []byte
	placeholders []string
	fault        *hubv1.Cause

	// source is the archive that a bundle needs, if any.
	source *source.Ref
}

// Result is a revision as one cluster gets it.
type Result struct {
	// Hash identifies the content. It is keyed if that has attachments, and zero if
	// Fault is set.
	Hash uint64

	// UnkeyedHash is what format version 1 had for a Hash that is keyed, and otherwise
	// zero. It must not leave the process.
	UnkeyedHash uint64

	// Fault says why the cluster cannot have the revision.
	Fault *hubv1.Cause

	// References are the shared Secrets and ConfigMaps that the result names, even if Fault is set.
	References []SharedKey

	apply *linkv1.Apply
}

// New returns a renderer that looks for references in a namespace of shared.
func New(kind *kinds.Kind, content Content, pins source.Pins, namespace string, shared *Shared) *Renderer {
	r := &Renderer{
		kind: kind, content: content, pins: pins, namespace: namespace, shared: shared,
		variants: map[string]*variant{}, results: map[string]Result{}, used: sets.New[SharedKey](),
	}
	for i, override := range content.Overrides {
		selection, err := Select(override.ClusterSelector, override.ClusterNames)
		if err != nil {
			r.broken = fault(reasons.InvalidOverride, "spec.overrides[%d].clusterSelector: %v", i, err)
		}
		r.selections = append(r.selections, selection)
	}
	return r
}

// Content returns what the renderer was made of.
func (r *Renderer) Content() Content { return r.content }

// Fault says why no cluster at all can have the revision, if that is so.
func (r *Renderer) Fault() *hubv1.Cause {
	if len(r.selections) > 0 || bytes.Contains(r.content.Template, []byte(Opening)) {
		return r.broken
	}
	return r.Check(&hubv1.Spoke{}).Fault
}

// Check returns the hash of what a spoke gets, or the fault.
func (r *Renderer) Check(spoke *hubv1.Spoke) Result { return r.render(spoke, false) }

// Render returns what a spoke gets, without its key. The caller may set the message's own fields, but
// must not change what they point to.
func (r *Renderer) Render(spoke *hubv1.Spoke) (*linkv1.Apply, *hubv1.Cause) {
	result := r.render(spoke, true)
	if result.Fault != nil {
		return nil, result.Fault
	}
	return &linkv1.Apply{
		Hash: result.Hash, Spec: result.apply.GetSpec(), Attachments: result.apply.GetAttachments(),
		LocalReferences: result.apply.GetLocalReferences(), CreateNamespace: r.content.CreateNamespace,
	}, nil
}

// Forget drops the cached results if any refers to this Secret or ConfigMap, and reports whether it
// did.
func (r *Renderer) Forget(key SharedKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.used.Has(key) {
		return false
	}
	clear(r.results)
	return true
}

// ForgetAll is Forget for every Secret and ConfigMap.
func (r *Renderer) ForgetAll() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.results)
	return r.used.Len() > 0
}

// Variant identifies all that a spoke's name and labels decide: the overrides that apply,
// and the values of the placeholders.
func (r *Renderer) Variant(spoke *hubv1.Spoke) string {
	if r.broken != nil {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, key, _ := r.keyFor(spoke)
	return string(key)
}

// keyFor returns a spoke's variant, the key of its result, and the first placeholder that
// has no value. The caller holds mu.
func (r *Renderer) keyFor(spoke *hubv1.Spoke) (_ *variant, key []byte, unfilled *hubv1.Cause) {
	v, key := r.variantFor(spoke)
	for _, written := range v.placeholders {
		value, missing := valueOf(written, spoke)
		if key = append(append(key, 0xff), value...); missing != nil {
			key, unfilled = append(key, 0xfe), cmp.Or(unfilled, missing)
		}
	}
	return v, key, unfilled
}

func (r *Renderer) render(spoke *hubv1.Spoke, withContent bool) Result {
	if r.broken != nil {
		return Result{Fault: r.broken}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	v, key, unfilled := r.keyFor(spoke)
	if fault := cmp.Or(v.fault, unfilled); fault != nil {
		return Result{Fault: fault}
	}

	result, cached := r.results[string(key)]
	if cached && (!withContent || result.apply != nil || result.Fault != nil) {
		return result
	}
	result = r.assemble(fill(v.spec, spoke))
	kept := result
	if len(r.results) >= maxWithContent {
		kept.apply = nil
	}
	r.results[string(key)] = kept
	return result
}

// variantFor also returns the indexes of the overrides that apply. The caller holds mu.
func (r *Renderer) variantFor(spoke *hubv1.Spoke) (_ *variant, indexes []byte) {
	for i, selection := range r.selections {
		if selection.Has(spoke) {
			indexes = append(indexes, byte(i))
		}
	}
	if len(r.results) >= maxCached || len(r.variants) >= maxCached {
		clear(r.results)
		clear(r.variants)
	}
	v := r.variants[string(indexes)]
	if v == nil {
		v = r.patch(indexes)
		r.variants[string(indexes)] = v
	}
	return v, indexes
}

// patch applies the overrides with these indexes.
func (r *Renderer) patch(indexes []byte) *variant {
	spec := []byte(r.content.Template)
	for _, i := range indexes {
		var err error
		if spec, err = r.kind.Patch(spec, r.content.Overrides[i].Patch.Raw); err != nil {
			return &variant{fault: fault(reasons.InvalidOverride, "spec.overrides[%d].patch: %v", i, err)}
		}
	}
	v := &variant{spec: spec, placeholders: placeholders(spec)}
	if r.kind.IsBundle {
		r.resolveSource(v)
	}
	return v
}

func (r *Renderer) invalidOverrides(err error) *hubv1.Cause {
	return fault(reasons.InvalidOverride, "spec.overrides do not leave a valid %s: %v", r.kind.Name, err)
}

func (r *Renderer) assemble(spec []byte) Result {
	spec, refs, err := r.kind.Normalize(spec)
	if err != nil {
		return Result{Fault: r.invalidOverrides(err)}
	}
	apply := &linkv1.Apply{Spec: spec, CreateNamespace: r.content.CreateNamespace}
	var result Result
	seen := sets.New[SharedKey]()
	for _, ref := range refs {
		key := SharedKey{ref.Kind, r.namespace, *ref.Name}
		if seen.Has(key) {
			continue
		}
		seen.Insert(key)
		if slices.ContainsFunc(r.content.LocalReferences, key.is) {
			apply.LocalReferences = append(apply.LocalReferences, &linkv1.LocalReference{Kind: string(key.Kind), Name: key.Name})
			continue
		}
		attachment, missing := r.attachment(key, ref.Field)
		apply.Attachments = append(apply.Attachments, attachment)
		result.References, result.Fault = append(result.References, key), cmp.Or(result.Fault, missing)
	}
	if size := proto.Size(apply); result.Fault == nil && size > wire.MaxApplyBytes {
		result.Fault = fault(reasons.TooLarge, "the template and what it refers to take %d KiB, and the limit is %d KiB; split the policy",
			size>>10, wire.MaxApplyBytes>>10)
	}
	if result.Fault != nil {
		return result
	}
	content := canonical(apply)
	result.Hash, result.apply = uint64(names.DigestOf(content)), apply
	if len(apply.GetAttachments()) > 0 {
		result.Hash, result.UnkeyedHash = uint64(r.shared.digest(content)), result.Hash
	}
	return result
}

// canonical returns what is hashed. It must be the same in every release, or an
// upgrade of the hub would send everything again; protobuf's encoding makes no such
// promise. fmt prints maps in the order of their keys.
func canonical(apply *linkv1.Apply) []byte {
	content := slices.Clone(apply.GetSpec())
	for _, a := range apply.GetAttachments() {
		content = appendCanonical(content, a)
	}
	for _, ref := range apply.GetLocalReferences() {
		content = fmt.Appendf(content, "\nlocal %q %q", ref.GetKind(), ref.GetName())
	}
	if apply.GetCreateNamespace() {
		content = append(content, "\ncreateNamespace"...)
	}
	return content
}

func appendCanonical(content []byte, a *linkv1.Attachment) []byte {
	return fmt.Appendf(content, "\n%q %q %q %q %q", a.GetKind(), a.GetName(), a.GetType(), a.GetData(), a.GetText())
}
