package bundle

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
)

// checkSchemas refuses a chart whose values schema refers to a URL or a file. Helm would
// read that from inside the cluster, or from the spoke's own container.
func checkSchemas(chart *chartv2.Chart) error {
	if chart.Schema != nil {
		// Helm compiles the schema under this name, and reports its other faults.
		const name = "file:///values.schema.json"
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(jsonschema.SchemeURLLoader{"urn": anything{}})
		if schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(chart.Schema)); err == nil && compiler.AddResource(name, schema) == nil {
			_, err := compiler.Compile(name)
			if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
				return fmt.Errorf("the values.schema.json of the chart %s refers to %s, which lies outside the chart; copy it into the schema", chart.Name(), outside.URL)
			}
		}
	}
	for _, subchart := range chart.Dependencies() {
		if err := checkSchemas(subchart); err != nil {
			return err
		}
	}
	return nil
}

// anything stands for a schema that a URN names, as it does in Helm.
type anything struct{}

func (anything) Load(string) (any, error) { return true, nil }
