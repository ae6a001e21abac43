package bundles

import (
	"cmp"
	"encoding/base64"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

// ValuesKey is the key that has a values file, unless another is named.
const ValuesKey = "values.yaml"

// Find returns the input's object of this kind and name, or nil. One that names no
// namespace is in any.
func Find(objects []*manifest.Object, kind, namespace, name string) (found *manifest.Object) {
	for _, o := range objects {
		switch {
		case o.Kind != kind || o.Name != name:
		case o.Namespace == namespace:
			return o
		case o.Namespace == "" || namespace == "":
			found = o
		}
	}
	return found
}

// Data returns the content of a Secret or ConfigMap, which the caller copies.
func Data(o *manifest.Object) map[string][]byte {
	o.Copied = true
	RefuseEncrypted(o)
	encoded, plain := o.At("data"), o.At("stringData")
	if o.Kind == "ConfigMap" {
		encoded, plain = o.At("binaryData"), o.At("data")
	}
	data := map[string][]byte{}
	for _, key := range encoded.Keys() {
		var err error
		if data[key], err = base64.StdEncoding.DecodeString(text(encoded.At(key))); err != nil && !o.Failed() {
			encoded.At(key).Refuse("must be base64")
		}
	}
	for _, key := range plain.Keys() {
		data[key] = []byte(text(plain.At(key)))
	}
	return data
}

// text is Take for a field that several objects may read.
func text(field manifest.Field) string {
	manifest.Take[string](field)
	return manifest.Peek[string](field)
}

// RefuseEncrypted refuses an object that only the old system can decrypt.
func RefuseEncrypted(o *manifest.Object) {
	if o.At("sops", "mac").Present() {
		o.At("sops").Refuse("Hubward does not decrypt; import what sops --decrypt prints")
	}
}

// QualifiedName returns a name that has the namespace in it, for objects of many namespaces that come to lie in one.
func QualifiedName(namespace string, parts ...string) string {
	if namespace != "" {
		parts = append([]string{namespace}, parts...)
	}
	return names.Joined(parts...)
}

// AddSecret adds a Secret that the spec names.
func (d *Draft) AddSecret(name string, data map[string][]byte) {
	d.Secrets = append(d.Secrets, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data})
}

// ValuesReference names a values file in a Secret or ConfigMap.
type ValuesReference struct{ Kind, Namespace, Name, Key string }

// ValuesFrom adds a copy of a values file to the draft's Secrets, since a chart reads no ConfigMap. It
// returns the reference to the copy, and the values, which are nil if the input lacks them.
func (d *Draft) ValuesFrom(field manifest.Field, objects []*manifest.Object, ref ValuesReference) (spokev1.ValuesSource, Values) {
	key, parts := cmp.Or(ref.Key, ValuesKey), []string{ref.Name}
	if ref.Kind == "ConfigMap" {
		parts = append(parts, "configmap")
	}
	source := spokev1.ValuesSource{SecretRef: spokev1.SecretName{Name: QualifiedName(ref.Namespace, parts...)}, Key: ref.Key}
	found := Find(objects, ref.Kind, ref.Namespace, ref.Name)
	if found == nil {
		field.Note("becomes the Secret %s, which needs the key %s of the %s %s", source.SecretRef.Name, key, ref.Kind, ref.Name)
		return source, nil
	}
	data := Data(found)
	d.AddSecret(source.SecretRef.Name, data)
	file, has := data[key]
	values, err := ParseValues(file)
	switch {
	case found.Failed():
	case !has:
		field.Refuse("the %s has no key %s", found, key)
	case err != nil:
		field.Refuse("the key %s of the %s is no values file: %v", key, found, err)
	}
	return source, values
}
