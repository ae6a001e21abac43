package manifest

import (
	"cmp"
	"fmt"
	"strings"
)

// Read returns the objects in a file of YAML or JSON, with its lists unpacked.
// Its error quotes nothing of the file.
func Read(file string, data []byte) ([]*Object, error) {
	documents, err := parse(data)
	if err != nil {
		return nil, err
	}
	var objects []*Object
	for i, d := range documents {
		found, err := unpack(file, d, "", nil)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// unpack reads the value at a path in a document. The API's own lists, such as a
// TunedList, leave it to their kind to say what their items are.
func unpack(file string, d document, path string, list *Object) ([]*Object, error) {
	var items []any
	switch value := d.value.(type) {
	case nil:
	case []any:
		items = value
	case map[string]any:
		if list != nil && list.Kind != "List" && value["kind"] == nil {
			value["apiVersion"], value["kind"] = list.GroupVersion().String(), strings.TrimSuffix(list.Kind, "List")
		}
		o := newObject(file, value)
		if o.Kind == "" || o.Version == "" {
			return nil, notAnObject(path)
		}
		var isList bool
		if items, isList = value["items"].([]any); !strings.HasSuffix(o.Kind, "List") || !isList && (o.Name != "" || value["items"] != nil) {
			o.warnOfRepeats(d.repeats, path)
			return []*Object{o}, nil
		}
		list, path = o, childPath(path, "items")
	default:
		return nil, notAnObject(path)
	}
	var objects []*Object
	for i, item := range items {
		found, err := unpack(file, document{value: item, repeats: d.repeats}, fmt.Sprintf("%s[%d]", path, i), list)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func notAnObject(path string) error {
	return fmt.Errorf("%s is no Kubernetes object, which needs apiVersion and kind", cmp.Or(path, "it"))
}

func (o *Object) warnOfRepeats(repeats []string, prefix string) {
	for _, repeat := range repeats {
		if path, within := strings.CutPrefix(repeat, prefix); within {
			Field{object: o, path: strings.TrimPrefix(path, ".")}.Warn("is written more than once; the last counts, as it does for kubectl")
		}
	}
}
