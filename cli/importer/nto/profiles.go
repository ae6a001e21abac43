package nto

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/tuned"
)

// providerInclude is how the operator's own profile finds that of the cloud.
var providerInclude = regexp.MustCompile(`-provider-\$\{f:exec:cat:/var/lib/(ocp-)?tuned/provider\},`)

func withoutProvider(profile spokev1.Profile, item manifest.Field) spokev1.Profile {
	if providerInclude.MatchString(profile.Data) {
		item.At("data").Warn("dropped: the include of provider-<cloud>, which reads a file that only the operator writes; if you have such a profile, include it by name")
		profile.Data = providerInclude.ReplaceAllString(profile.Data, "")
	}
	return profile
}

// wellKnown are stock profiles that need no warning.
var wellKnown = []string{
	"balanced", "latency-performance", "network-latency", "network-throughput", "openshift", "openshift-control-plane",
	"openshift-node", "powersave", "throughput-performance", "virtual-guest", "virtual-host",
}

// pool has the profiles and rules of all Tuneds, because both systems merge them.
type pool struct {
	profiles []definition
	rules    []choice
}

type definition struct {
	spokev1.Profile

	field  manifest.Field
	object *manifest.Object
}

type choice struct {
	profile string
	field   manifest.Field
}

// check reports what would fail on a node, as far as that shows without one.
func (p *pool) check() {
	first := map[string]definition{}
	for _, d := range p.profiles {
		if other, found := first[string(d.Name)]; !found {
			first[string(d.Name)] = d
		} else if other.object != d.object && !tuned.SameText(other.Data, d.Data) {
			d.field.Note("the %s in %s defines %s differently, so its nodes fail with ProfileConflict; rename one", other.object, other.object.File, d.Name)
		}
	}
	for _, d := range p.profiles {
		d.check(first)
	}
	for _, rule := range p.rules {
		noteUndefined(rule.field.At("profile"), rule.profile, first)
	}
}

func (d definition) check(defined map[string]definition) {
	data := d.field.At("data")
	if _, err := tuned.Parse(d.Data); err != nil {
		data.Warn("its nodes would fail with %s: %v", reasons.InvalidProfile, err)
		return
	}
	// What it includes counts as empty, since each profile is checked by itself.
	const computed = "computed_on_the_node"
	root := true
	_, err := tuned.Resolve(string(d.Name), tuned.Node{
		Find: func(name string) []tuned.Source {
			if root {
				root = false
				return []tuned.Source{{Data: d.Data, Dir: "imported"}}
			}
			optional := regexp.MustCompile(`[=,;\s]-` + regexp.QuoteMeta(name)).MatchString(d.Data)
			if !optional && !strings.Contains(name, computed) {
				noteUndefined(data, name, defined)
			}
			return []tuned.Source{{Dir: "included/" + name, Stock: true}}
		},
		Call:          func(string, []string) (string, error) { return computed, nil },
		ReadVariables: func(string) ([]byte, error) { return nil, nil },
	})
	// Any other fault may be caused by those empty profiles.
	switch fault, ok := errors.AsType[*tuned.Error](err); {
	case ok && fault.Reason == reasons.CommandsNotAllowed:
		data.Note("%v", err)
	case ok && fault.InSetting && !strings.Contains(err.Error(), computed):
		data.Warn("its nodes would fail with %s: %v", fault.Reason, err)
	}
}

func noteUndefined(at manifest.Field, name string, defined map[string]definition) {
	if _, found := defined[name]; !found && name != "" && !slices.Contains(wellKnown, name) {
		at.Note("the profile %s is not in the input: unless it is another Tuning's or a stock one, its nodes fail with %s", name, reasons.ProfileNotFound)
	}
}
