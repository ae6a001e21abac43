package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hubward/hubward/cli/userfile"
)

// maxObjects bounds the converters, which compare objects with each other.
const maxObjects = 20_000

var errTooManyObjects = userfile.LimitError(fmt.Sprintf("the input has over %d objects; split it, and import each part", maxObjects))

// Reader reads the files of one import, which share the limits.
type Reader struct {
	parser  userfile.Parser
	objects int
}

// Read returns the objects in a file of YAML or JSON, with its lists unpacked.
// Its error quotes nothing of the file.
func (r *Reader) Read(file string, data []byte) ([]*Object, error) {
	documents, err := r.parser.Parse(data)
	if err != nil {
		return nil, err
	}
	var objects []*Object
	for i, d := range documents {
		slices.Sort(d.Repeats)
		found, err := r.unpack(file, d, "", nil)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// unpack reads the value at a path in a document. The API's own lists, such as a
// TunedList, leave it to their kind to say what their items are.
func (r *Reader) unpack(file string, d userfile.Document, path string, list *Object) ([]*Object, error) {
	var items []any
	switch value := d.Value.(type) {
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
			if r.objects++; r.objects > maxObjects {
				return nil, errTooManyObjects
			}
			o.warnOfRepeats(d.Repeats, path)
			return []*Object{o}, nil
		}
		list, path = o, userfile.ChildPath(path, "items")
	default:
		return nil, notAnObject(path)
	}
	var objects []*Object
	for i, item := range items {
		found, err := r.unpack(file, userfile.Document{Value: item, Repeats: d.Repeats}, fmt.Sprintf("%s[%d]", path, i), list)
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

// warnOfRepeats takes the sorted repeats of a document, of which the object's have the prefix.
func (o *Object) warnOfRepeats(repeats []string, prefix string) {
	first, _ := slices.BinarySearch(repeats, prefix)
	for _, repeat := range repeats[first:] {
		path, within := strings.CutPrefix(repeat, prefix)
		if !within {
			return
		}
		Field{object: o, path: strings.TrimPrefix(path, ".")}.Warn("is written more than once; the last counts, as it does for kubectl")
	}
}
