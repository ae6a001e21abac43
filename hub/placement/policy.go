// Package placement decides what each spoke should hold. The answer is a pure
// function of the hub's cache, so every replica gives the same one and nothing
// is stored for a pair of policy and cluster.
package placement

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/digest"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Policy is a policy made ready for delivery. It is never modified.
type Policy struct {
	Object hubv1.Policy
	Key    kinds.Key

	// Revision identifies the template alone.
	Revision digest.Digest

	// Apply is what selected spokes should hold. It is nil if Fault is not.
	Apply *linkv1.Apply

	// Fault says why nothing can be delivered.
	Fault *hubv1.Cause

	// selector is nil if the placement is invalid.
	selector labels.Selector
	names    sets.Set[string]
	shared   []SharedKey
}

// SharedKey names a shared Secret or ConfigMap.
type SharedKey struct {
	kind            spokev1.ReferenceKind
	namespace, name string
}

func (k SharedKey) is(ref hubv1.SiteReference) bool {
	return ref.Name == k.name && (ref.Kind == "" || ref.Kind == k.kind)
}

// Compile prepares a policy. Its references are looked up in shared, under its
// own namespace or else under hubNamespace.
func Compile(kind *kinds.Kind, obj hubv1.Policy, hubNamespace string, shared map[SharedKey]*linkv1.Attachment) *Policy {
	placement := obj.GetPolicySpec().Placement
	p := &Policy{Object: obj, Key: kind.Key(obj), names: sets.New(placement.ClusterNames...)}

	selector, err := metav1.LabelSelectorAsSelector(placement.ClusterSelector)
	if err != nil {
		return p.fail("InvalidPlacement", "spec.placement.clusterSelector: %v", err)
	}
	p.selector = selector

	spec, refs, err := kind.Template(obj)
	if err != nil {
		return p.fail("InvalidTemplate", "spec.template: %v", err)
	}
	p.Revision = digest.Of(spec)

	namespace := obj.GetNamespace()
	if namespace == "" {
		namespace = hubNamespace
	}
	site := &hubv1.SiteSpec{}
	if namespaced, ok := obj.(hubv1.NamespacedPolicy); ok {
		site = namespaced.GetSiteSpec()
	}
	apply := &linkv1.Apply{Key: wire.Key(p.Key), Spec: spec, CreateNamespace: site.CreateNamespace}
	seen := sets.New[SharedKey]()
	for _, ref := range refs {
		key := SharedKey{ref.Kind, namespace, *ref.Name}
		if seen.Has(key) {
			continue
		}
		seen.Insert(key)
		if slices.ContainsFunc(site.LocalReferences, key.is) {
			apply.LocalReferences = append(apply.LocalReferences, &linkv1.LocalReference{Kind: string(key.kind), Name: key.name})
			continue
		}
		p.shared = append(p.shared, key)
		attachment, ok := shared[key]
		if !ok {
			return p.fail("ReferenceNotShared", `spec.template.%s: %s %s/%s does not exist, or lacks the label %s: "true"`,
				ref.Field, key.kind, key.namespace, key.name, hubv1.ShareLabel)
		}
		apply.Attachments = append(apply.Attachments, attachment)
	}
	if size := proto.Size(apply); size > wire.MaxApplyBytes {
		return p.fail("TooLarge", "the template and what it refers to take %d KiB, and the limit is %d KiB; split the policy",
			size>>10, wire.MaxApplyBytes>>10)
	}
	apply.Hash = uint64(contentHash(apply))
	p.Apply = apply
	return p
}

func (p *Policy) fail(reason, format string, args ...any) *Policy {
	p.Fault = &hubv1.Cause{Reason: reason, Message: fmt.Sprintf(format, args...)}
	return p
}

// contentHash must give the same result in every release, or an upgrade of the
// hub would send everything again; protobuf's encoding makes no such promise.
// fmt prints maps in the order of their keys.
func contentHash(apply *linkv1.Apply) digest.Digest {
	content := slices.Clone(apply.GetSpec())
	for _, a := range apply.GetAttachments() {
		content = fmt.Appendf(content, "\n%q %q %q %q %q", a.GetKind(), a.GetName(), a.GetType(), a.GetData(), a.GetText())
	}
	for _, ref := range apply.GetLocalReferences() {
		content = fmt.Appendf(content, "\nlocal %q %q", ref.GetKind(), ref.GetName())
	}
	if apply.GetCreateNamespace() {
		content = append(content, "\ncreateNamespace"...)
	}
	return digest.Of(content)
}

// Selects reports whether the policy is placed on the spoke.
func (p *Policy) Selects(spoke *hubv1.Spoke) bool {
	return p.selector != nil && (p.names.Has(spoke.Name) || p.selector.Matches(labels.Set(spoke.Labels)))
}
