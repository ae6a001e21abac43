package release

import (
	"bytes"
	"fmt"

	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/getter"

	"github.com/hubward/hubward/cli/userfile"
)

// MergeValues merges values as the helm CLI does, but reads the files
// within the CLI's limits, since Helm has none. Helm merges a
// JSON object of --set-json just as it does a file, and right after the files.
func MergeValues(f values.Options, reader *userfile.Reader) (map[string]any, error) {
	var (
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
	return f.MergeValues(getter.Providers{{Schemes: []string{""}, New: func(...getter.Option) (getter.Getter, error) { return fileGetter{reader}, nil }}})
}

type fileGetter struct{ reader *userfile.Reader }

func (g fileGetter) Get(path string, _ ...getter.Option) (*bytes.Buffer, error) {
	file, err := g.reader.Read(path)
	return bytes.NewBuffer(file.Data), err
}
