// Command placeholders rewrites policies' CRDs so that a template's string may
// hold ${cluster.…} in place of what its rules ask for. A template has the type
// of a spoke's spec, whose own CRD stays strict, and validates what is rendered.
package main

import (
	"fmt"
	"log"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/kinds"
)

// eachKey matches a rule about every key of a map.
var eachKey = regexp.MustCompile(`^self\.all\((\w+), `)

func main() {
	for _, file := range os.Args[1:] {
		if err := rewrite(file); err != nil {
			log.Fatalf("%s: %v", file, err)
		}
	}
}

func rewrite(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(data, &crd); err != nil {
		return err
	}
	i := slices.IndexFunc(kinds.All, func(k *kinds.Kind) bool { return k.PolicyName == crd.Spec.Names.Kind })
	if i < 0 {
		return fmt.Errorf("%s is not in the table of kinds", crd.Spec.Names.Kind)
	}
	spec, _ := reflect.TypeOf(kinds.All[i].New()).Elem().FieldByName("Spec")
	for _, version := range crd.Spec.Versions {
		fields := version.Schema.OpenAPIV3Schema.Properties["spec"].Properties
		fields["template"] = relax(fields["template"], spec.Type)
	}
	if data, err = yaml.Marshal(crd); err != nil {
		return err
	}
	manifest, _, _ := strings.Cut(string(data), "\nstatus:\n")
	return os.WriteFile(file, []byte("---\n"+manifest+"\n"), 0o644)
}

// relax goes by the Go type. A duration or a quantity is a string in the schema
// too, but one with a placeholder would keep the hub from reading any policy.
func relax(schema apiextensionsv1.JSONSchemaProps, t reflect.Type) apiextensionsv1.JSONSchemaProps {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return relax(schema, t.Elem())
	case kind == reflect.String:
		if schema.Pattern != "" {
			schema.Pattern += "|" + regexp.QuoteMeta(render.Opening)
		}
		for i, v := range schema.XValidations {
			schema.XValidations[i].Rule = fmt.Sprintf("self.contains('%s') || (%s)", render.Opening, v.Rule)
		}
	case kind == reflect.Slice && schema.Items != nil:
		*schema.Items.Schema = relax(*schema.Items.Schema, t.Elem())
	case kind == reflect.Map && schema.AdditionalProperties != nil:
		*schema.AdditionalProperties.Schema = relax(*schema.AdditionalProperties.Schema, t.Elem())
		for i, v := range schema.XValidations {
			if m := eachKey.FindStringSubmatch(v.Rule); m != nil {
				schema.XValidations[i].Rule = fmt.Sprintf("%s%s.contains('%s') || %s", m[0], m[1], render.Opening, v.Rule[len(m[0]):])
				// Its message picks a key that breaks the rule.
				offenders := "self.filter(" + m[1] + ", "
				schema.XValidations[i].MessageExpression = strings.Replace(v.MessageExpression, offenders, fmt.Sprintf("%s%s.contains('%s') ? false : ", offenders, m[1], render.Opening), 1)
			}
		}
	case kind == reflect.Struct:
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property, ok := schema.Properties[name]; ok {
				schema.Properties[name] = relax(property, field.Type)
			} else if field.Anonymous && name == "" {
				schema = relax(schema, field.Type)
			}
		}
	}
	return schema
}
