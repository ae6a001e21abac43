package diff

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/source"
)

// maxRendered bounds the changes of one policy for which a chart or an artifact is rendered.
// With a placeholder, every cluster has a change of its own.
const maxRendered = 20

// side is a bundle before or after a change. Its spec is nil where there is none.
type side struct {
	policy *placement.Policy
	spec   *spokev1.ClusterBundleSpec
	origin origin
}

// origin is what a policy says of its source, and the spec that a cluster gets does not.
type origin struct {
	// login and digest are the credentialsSecretRef and the digest that it gives for an address.
	address, login, digest string
}

func originOf(ref *source.Ref) (o origin) {
	if ref != nil {
		o.address, o.digest = ref.Address(), ref.Digest
		if ref.CredentialsSecretRef != nil {
			o.login = ref.CredentialsSecretRef.Name
		}
	}
	return o
}

func newSide(policy *placement.Policy, o outcome) side {
	s := side{policy: policy, origin: o.origin}
	if o.spec != "" {
		s.spec = &spokev1.ClusterBundleSpec{}
		_ = json.Unmarshal([]byte(o.spec), s.spec) // The hub's code has rendered it.
		// The cluster may have an earlier revision, whose source the login is not for.
		if ref := source.Of(&s.spec.BundleSpec); ref == nil || ref.Address() != s.origin.address {
			s.origin = origin{}
		}
	}
	return s
}

// ref returns the side's chart or artifact as it is to be fetched, or nil.
func (s side) ref() *source.Ref {
	if s.spec == nil {
		return nil
	}
	ref := source.Of(&s.spec.BundleSpec)
	if ref != nil && ref.Digest == unknownDigest {
		ref.Digest = s.origin.digest
	}
	if ref != nil && s.origin.login != "" {
		ref.CredentialsSecretRef = &spokev1.SecretName{Name: s.origin.login}
	}
	return ref
}

func (s side) isChart() bool { return s.spec != nil && s.spec.Chart != nil }

// text returns the spec as JSON. Its manifests are left out if the objects are shown instead, and
// otherwise its digest is, because one side may have none.
func (s side) text(objectsShown bool) string {
	if s.spec == nil {
		return ""
	}
	spec := s.spec.DeepCopy()
	switch {
	case objectsShown:
		spec.Manifests = nil
	case spec.Chart != nil:
		spec.Chart.Digest = s.origin.digest
	case spec.Artifact != nil:
		spec.Artifact.Digest = s.origin.digest
	}
	data, _ := json.Marshal(spec) // It was JSON.
	if string(data) == "{}" {
		return ""
	}
	return string(data)
}

// bundleChanges describes the changes of one bundle policy.
type bundleChanges struct {
	*forecast

	was, is  *placement.Policy
	rendered int
}

// describe returns a change object by object, or failing that, with the diff of its spec.
func (b *bundleChanges) describe(ctx context.Context, c change) changeOf {
	described := changeOf{Verb: c.verb, Fault: c.after.fault}
	if c.verb == "fail" {
		return described
	}
	before, after := newSide(b.was, c.before), newSide(b.is, c.after)
	if before.ref() != nil || after.ref() != nil {
		b.rendered++
	}
	err := fmt.Errorf("a source is rendered for only %d groups of clusters", maxRendered)
	if b.rendered <= maxRendered {
		described.Objects, err = b.compareSides(ctx, before, after, cmp.Or(c.namespace, b.is.Key.Namespace))
	}
	if invalid, ok := errors.AsType[invalidError](err); ok {
		return changeOf{Verb: "fail", Fault: invalid.Error()}
	}
	if err != nil {
		described.Notes = append(described.Notes, "The objects cannot be shown: "+err.Error())
	} else {
		described.Notes = notesOn(before, after, described.Objects)
	}
	if c.verb != "lose" {
		described.Diff = specDiff(before.text(err == nil), after.text(err == nil))
	}
	return described
}

func notesOn(before, after side, objects []objectChange) (notes []string) {
	if len(objects) == 0 {
		notes = append(notes, "No object changes.")
	}
	if before.isChart() || after.isChart() {
		notes = append(notes, "The chart is rendered here, so its lookups find nothing, and its capabilities are Helm's defaults and not the cluster's.")
	}
	if after.isChart() && len(after.spec.Chart.ValuesFrom) > 0 {
		notes = append(notes, "Stand-ins replace the strings and numbers of chart.valuesFrom.")
	}
	return notes
}

// invalidError is a fault of the proposed bundle that each cluster would find too.
type invalidError struct{ error }

// compareSides renders the old side before and after the new one. If the clock makes a field
// of the two differ, it then also makes that of the old side's two renders differ.
func (b *bundleChanges) compareSides(ctx context.Context, before, after side, namespace string) ([]objectChange, error) {
	var renders [4][]*object
	upgrade := before.isChart() && after.isChart()
	for i, s := range []side{before, after, after, before} {
		if s.spec == nil {
			continue
		}
		if i >= 2 && !s.isChart() {
			renders[i] = renders[3-i]
			continue
		}
		var archive []byte
		var err error
		if ref := s.ref(); ref != nil {
			if archive, err = b.sources.archive(ctx, s.policy, *ref); err != nil {
				return nil, err
			}
		}
		renders[i], err = b.render(ctx, s, archive, cmp.Or(namespace, s.spec.TargetNamespace, metav1.NamespaceDefault), upgrade)
		switch {
		case err == nil:
		case i == 1 && !s.isChart():
			return nil, invalidError{err}
		case i == 1 || i == 2:
			return nil, fmt.Errorf("rendering the new chart, without a cluster: %w", err)
		default:
			return nil, fmt.Errorf("rendering the present revision: %w", err)
		}
	}
	return compareObjects(maskRandom(renders[0], renders[3]), maskRandom(renders[1], renders[2]), before.spec != nil), nil
}
