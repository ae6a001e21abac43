package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

// checkChange refuses a change to one of the release's objects that would pass a dry run, and still do harm.
func checkChange(wanted *resource.Info, namespace string) error {
	switch kind := wanted.Mapping.GroupVersionKind.Kind; {
	case kind == "ClusterRoleBinding" && wanted.Name == attempt.Name:
		binding, err := typed[rbacv1.ClusterRoleBinding](wanted.Object)
		if err == nil && !slices.Contains(binding.Subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: attempt.Name}) {
			err = fmt.Errorf("it takes the rights of the ServiceAccount %s, which a rollback needs", attempt.Name)
		}
		return err
	case kind == "CustomResourceDefinition":
		live, err := resource.NewHelper(wanted.Client, wanted.Mapping).Get("", wanted.Name)
		if err != nil {
			return err
		}
		has, hasErr := typed[apiextensionsv1.CustomResourceDefinition](live)
		gets, getsErr := typed[apiextensionsv1.CustomResourceDefinition](wanted.Object)
		if err := errors.Join(hasErr, getsErr); err != nil {
			return err
		}
		return checkFields(has, gets)
	default:
		return nil
	}
}

func typed[T any](obj runtime.Object) (into T, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.(runtime.Unstructured).UnstructuredContent(), &into)
	return into, err
}

// checkFields refuses a CRD that both drops and adds fields. The cluster would keep the one that it has, and
// the new spoke would run without the added ones.
func checkFields(live, wanted apiextensionsv1.CustomResourceDefinition) error {
	has, gets := fieldsOf(live), fieldsOf(wanted)
	dropped := slices.DeleteFunc(sets.List(has.Difference(gets)), func(field string) bool { return !strings.HasPrefix(field, ".spec.") })
	if added := sets.List(gets.Difference(has)); len(dropped) > 0 && len(added) > 0 {
		return fmt.Errorf("the cluster keeps its CRD %s, which has the field %s, and so would not get %s; upgrade it with Helm", live.Name, dropped[0], added[0])
	}
	return nil
}

func fieldsOf(crd apiextensionsv1.CustomResourceDefinition) sets.Set[string] {
	fields := sets.New[string]()
	var walk func(path string, schema *apiextensionsv1.JSONSchemaProps)
	walk = func(path string, schema *apiextensionsv1.JSONSchemaProps) {
		for name, property := range schema.Properties {
			fields.Insert(path + "." + name)
			walk(path+"."+name, &property)
		}
		if schema.Items != nil && schema.Items.Schema != nil {
			walk(path+"[]", schema.Items.Schema)
		}
	}
	for _, version := range crd.Spec.Versions {
		if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			walk("", version.Schema.OpenAPIV3Schema)
		}
	}
	return fields
}
