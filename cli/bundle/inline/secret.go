package inline

import (
	"encoding/base64"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// takeData removes a Secret's data, and returns the shared Secret that has it instead.
// It returns nil for any other object, and for a Secret that has no data to share.
func takeData(obj *unstructured.Unstructured, policyName, namespace string) (*corev1.Secret, error) {
	if obj.GetAPIVersion() != "v1" || obj.GetKind() != "Secret" {
		return nil, nil
	}
	data := map[string][]byte{}
	for _, field := range []string{"data", "stringData"} {
		if obj.Object[field] == nil {
			delete(obj.Object, field)
			continue
		}
		// The accessor's error would quote the value.
		values, _, err := unstructured.NestedNullCoercingStringMap(obj.Object, field)
		if err != nil {
			return nil, fmt.Errorf("each value of %s must be a string; quote numbers and booleans", field)
		}
		for key, value := range values {
			if field == "stringData" {
				data[key] = []byte(value)
			} else if data[key], err = base64.StdEncoding.DecodeString(value); err != nil {
				return nil, fmt.Errorf("data.%s is not base64; encode it, or move it to stringData", key)
			}
		}
		delete(obj.Object, field)
	}
	secretType, _, _ := unstructured.NestedString(obj.Object, "type")
	// Each cluster fills in a service account's token itself.
	if len(data) == 0 || corev1.SecretType(secretType) == corev1.SecretTypeServiceAccountToken {
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.ServiceAccountUIDKey)
		return nil, nil
	}
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: names.Child(policyName, obj.GetNamespace(), obj.GetName()),
			Labels: map[string]string{hubv1.ShareLabel: "true"},
		},
		Type: corev1.SecretType(secretType), Data: data,
	}, nil
}

// saysMore reports whether a Secret has more than the type and data that a cluster copies.
func saysMore(secret *unstructured.Unstructured) bool {
	immutable, _, _ := unstructured.NestedBool(secret.Object, "immutable")
	return immutable || len(secret.GetLabels())+len(secret.GetAnnotations())+len(secret.GetFinalizers()) > 0
}
