package join

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli/values"

	"github.com/hubward/hubward/cli/release"
	"github.com/hubward/hubward/cli/userfile"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
)

// chartValues are values of the spoke's chart, as Helm takes them.
type chartValues map[string]any

// valueFlags are the ways to give chartValues.
type valueFlags struct {
	values.Options

	// ImagePrefix and ImageTag are for both of the chart's images.
	ImagePrefix, ImageTag string

	// BundlesClusterRole and BundlesNamespaces are nil unless they are given. An empty one
	// takes back what an earlier join allowed.
	BundlesClusterRole *string
	BundlesNamespaces  []string

	// Access is nil unless it is given. AccessGroups are each GROUP=ROLE, which implies it, or GROUP=.
	// They edit a list that the cluster has, so Read leaves them to withGrants.
	Access       *bool
	AccessGroups []string
}

// reserved are the values that a join decides, and what to do in their place.
var reserved = [][2]string{
	{"clusterName", "give the name as an argument"},
	{"hub.address", "use --address"},
	{"hub.caPin", "it is read from the hub"},
	{"token", "a new one is made"},
	{"tokenSecretRef.name", "a new token is made"},
}

// Read merges the flags as the helm CLI does. Its files are local.
func (f valueFlags) Read(stdin io.Reader) (chartValues, error) {
	merged, err := release.MergeValues(f.Options, &userfile.Reader{Stdin: stdin})
	if err != nil {
		return nil, fmt.Errorf("reading the chart's values: %w", err)
	}
	for _, value := range reserved {
		if set, _ := common.Values(merged).PathValue(value[0]); set != nil && set != "" {
			return nil, fmt.Errorf("leave out the value %s: %s", value[0], value[1])
		}
	}
	if enabled, _ := common.Values(merged).PathValue("controller.enabled"); enabled == false {
		return nil, errors.New("with controller.enabled=false nothing would connect; for a cluster that another spoke serves, use: hubward token create")
	}
	v := chartValues(merged)
	for path, image := range map[string]string{"image": names.Spoke, "nodeAgent.image": names.Agent} {
		if f.ImagePrefix != "" {
			v = v.with(path+".repository", strings.TrimSuffix(f.ImagePrefix, "/")+"/"+image)
		}
		if f.ImageTag != "" {
			v = v.with(path+".tag", f.ImageTag)
		}
	}
	if f.BundlesClusterRole != nil {
		v = v.with("bundles.clusterRole", *f.BundlesClusterRole)
	}
	if f.BundlesNamespaces != nil {
		namespaces := []any{} // Helm checks only JSON's own types against the chart's schema.
		for _, namespace := range f.BundlesNamespaces {
			namespaces = append(namespaces, strings.TrimSpace(namespace))
		}
		v = v.with("bundles.namespaces", namespaces)
	}
	grants, err := parseGrants(f.AccessGroups)
	if slices.ContainsFunc(grants, func(g grant) bool { return g.role != "" }) {
		v = v.with("access.enabled", true)
	}
	if f.Access != nil {
		v = v.with("access.enabled", *f.Access)
	}
	return v, err
}

// withHub adds the values that connect the chart to a hub. With no token, the release
// keeps the one that it has.
func (v chartValues) withHub(name string, hub settings.Hub, token string) chartValues {
	if given, _ := common.Values(v).PathValue("hub.serverName"); given == nil || given == "" {
		v = v.with("hub.serverName", hub.ServerName)
	}
	v = v.with("clusterName", name).with("hub.address", hub.Address).with("hub.caPin", hub.CAPin)
	if token != "" {
		v = v.with("token", token).with("tokenSecretRef.name", "")
	}
	return v
}

// with returns a copy in which a dotted path has the value.
func (v chartValues) with(path string, value any) chartValues {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		return loader.MergeMaps(v, chartValues{key: value})
	}
	return loader.MergeMaps(v, chartValues{key: map[string]any(chartValues{}.with(rest, value))})
}
