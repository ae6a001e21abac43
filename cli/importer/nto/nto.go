// Package nto imports the Node Tuning Operator's Tuneds.
package nto

import (
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime/schema"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

const (
	group = "tuned.openshift.io"

	maxProfileLength = 32768
)

// Claims reports whether a kind is the operator's.
func Claims(kind schema.GroupKind) bool {
	return kind.Group == group || kind.Group == "performance.openshift.io"
}

// Convert decides what becomes of each object.
func Convert(objects []*manifest.Object) {
	var pool pool
	for _, o := range objects {
		switch {
		case o.Kind == "Profile":
			o.Dismiss("it is the profile that the operator chose for one node; import the Tuneds, and Hubward makes NodeStates of them")
		case o.Kind == "PerformanceProfile":
			o.LeaveOut("it also sets up the kubelet, CRI-O and the kernel's package, which Hubward does not; "+
				"for its TuneD part, import the Tuned openshift-node-performance-%s that the operator made of it", o.Name)
		case o.Kind != "Tuned":
			o.LeaveOut("the Node Tuning Operator has no such kind")
		case o.Name == "rendered":
			o.Dismiss("it is the operator's sum of the other Tuneds; import those")
		default:
			convert(o, &pool)
		}
	}
	pool.check()
}

func convert(o *manifest.Object, pool *pool) {
	spec, tuning := o.At("spec"), &spokev1.Tuning{}
	o.At("metadata", "annotations", group+"/deferred").Drop("Hubward applies a change at once; pace it with maxUnavailable, or with a policy's rollout")
	managementState(o, spec.At("managementState"))

	for _, item := range spec.At("profile").Items() {
		profile := withoutProvider(manifest.Take[spokev1.Profile](item), item)
		tuning.Spec.Profiles = append(tuning.Spec.Profiles, profile)
		// The schema refuses a longer one, whose variables could take long to expand.
		if utf8.RuneCountInString(profile.Data) <= maxProfileLength {
			pool.profiles = append(pool.profiles, definition{Profile: profile, field: item, object: o})
		}
	}
	for _, item := range spec.At("recommend").Items() {
		if rule, ok := recommend(item); ok {
			tuning.Spec.Recommend = append(tuning.Spec.Recommend, rule)
			pool.rules = append(pool.rules, choice{profile: string(rule.Profile), field: item})
		}
	}
	if len(tuning.Spec.Profiles)+len(tuning.Spec.Recommend) == 0 {
		spec.Warn("left out: it has no profile, and no rule that carries over")
		return
	}
	alias := ""
	if o.Namespace != "" {
		alias = names.Joined(o.Namespace, o.Name)
	}
	o.Produce(tuning, alias)
}

func managementState(o *manifest.Object, field manifest.Field) {
	switch state := manifest.Peek[string](field); {
	case o.Name != "default":
		field.Dismiss("the operator reads it only in the Tuned named default")
	case state == "Managed" || state == "Force":
		field.Dismiss("a Tuning is always in effect")
	default:
		field.Drop("it has switched the operator off, and the Tunings will be in effect")
	}
}
