// Package schema validates an object by the charts' own CRDs, with the API
// server's own code and no cluster.
package schema

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/charts"
)

// Kind is one of the charts' CRDs.
type Kind struct {
	// Namespaced is its scope.
	Namespaced bool

	structure *structural.Structural
	openAPI   validation.SchemaValidator
	rules     *cel.Validator
}

// loaded has a *Kind for each name that was asked for.
var loaded sync.Map

// Of returns the CRD of a kind.
func Of(name string) (*Kind, error) {
	if kind, ok := loaded.Load(name); ok {
		return kind.(*Kind), nil
	}
	files, err := fs.Glob(charts.FS, "*/templates/crds/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		data, err := fs.ReadFile(charts.FS, file)
		if err != nil {
			return nil, err
		}
		if !bytes.Contains(data, []byte("\n    listKind: "+name+"List\n")) {
			continue
		}
		// All that makes the file a template is a comment before the document.
		_, data, _ = bytes.Cut(data, []byte("\n---\n"))
		kind, err := compile(data)
		if err != nil {
			return nil, fmt.Errorf("reading the CRD in %s: %w", file, err)
		}
		loaded.Store(name, kind)
		return kind, nil
	}
	return nil, fmt.Errorf("the charts have no CRD for the kind %s", name)
}

func compile(data []byte) (*Kind, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil)
	if err != nil {
		return nil, err
	}
	kind := &Kind{Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped}
	if kind.structure, err = structural.NewStructural(&props); err != nil {
		return nil, err
	}
	kind.rules = cel.NewValidator(kind.structure, true, celconfig.PerCallLimit)
	kind.openAPI, _, err = validation.NewSchemaValidator(&props)
	return kind, err
}

// Check returns why an API server would refuse to create an object.
func (k *Kind) Check(ctx context.Context, object map[string]any) field.ErrorList {
	object = runtime.DeepCopyJSON(object)
	defaulting.Default(object, k.structure)
	faults := validation.ValidateCustomResource(nil, object, k.openAPI)
	faults = append(faults, listtype.ValidateListSetsAndMaps(nil, k.structure, object)...)
	if len(faults) == 0 { // The rules rely on the schema.
		faults, _ = k.rules.Validate(ctx, nil, k.structure, object, nil, celconfig.RuntimeCELCostBudget)
	}
	return faults
}

// Describe returns a fault without the value at fault, which may be a secret.
func Describe(fault *field.Error) string {
	detail := strings.TrimPrefix(fault.Detail, fault.Field+" in body ")
	switch {
	case fault.Type == field.ErrorTypeDuplicate:
		detail = "repeats an earlier item; remove one of them"
	case detail == "should be at least 1 chars long":
		detail = "is required"
	case detail == "":
		detail = strings.ToLower(fault.Type.String())
	}
	return fault.Field + ": " + detail
}
