package join

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/getter"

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
	merged, err := f.merge(stdin)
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
	return v, nil
}

// merge reads the files within the CLI's limits, since Helm has none. Helm merges a
// JSON object of --set-json just as it does a file, and right after the files.
func (f valueFlags) merge(stdin io.Reader) (map[string]any, error) {
	var (
		reader  = userfile.Reader{Stdin: stdin}
		parser  userfile.Parser
		objects []string
	)
	for _, path := range f.ValueFiles {
		file, err := reader.Read(path)
		if err != nil {
			return nil, err
		}
		documents, err := parser.ToJSON(file)
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			if document[0] != '{' {
				return nil, fmt.Errorf("%s is not a mapping of values; write it as the chart's values.yaml is", file.Name)
			}
			objects = append(objects, string(document))
		}
	}
	f.ValueFiles, f.JSONValues = nil, append(objects, f.JSONValues...)
	// Helm asks the getter of the empty scheme for the paths of --set-file.
	return f.MergeValues(getter.Providers{{Schemes: []string{""}, New: func(...getter.Option) (getter.Getter, error) { return fileGetter{&reader}, nil }}})
}

type fileGetter struct{ reader *userfile.Reader }

func (g fileGetter) Get(path string, _ ...getter.Option) (*bytes.Buffer, error) {
	file, err := g.reader.Read(path)
	return bytes.NewBuffer(file.Data), err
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
func (v chartValues) with(path, value string) chartValues {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		return loader.MergeMaps(v, chartValues{key: value})
	}
	return loader.MergeMaps(v, chartValues{key: map[string]any(chartValues{}.with(rest, value))})
}
