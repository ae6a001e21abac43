package kinds

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// patch applies a strategic merge patch to the JSON of an S.
func patch[S any](spec, patch []byte) (patched []byte, err error) {
	// The library trusts a patch's shape, and no schema has checked this one.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the patch does not have the template's shape: %v", cause)
		}
	}()
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(spec, patch, shape{reflect.TypeFor[S]()})
}

// shape reads the patch tags of a type. Unlike the library's own reader, it goes
// on into maps, and into free-form JSON, where objects merge and lists are
// replaced. It has no type there.
type shape struct {
	t reflect.Type
}

func (s shape) LookupPatchMetadataForStruct(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if s.t == nil || s.t.Kind() == reflect.Map {
		return s.within(reflect.Map), strategicpatch.PatchMeta{}, nil
	}
	field, meta, _ := strategicpatch.PatchMetaFromStruct{T: s.t}.LookupPatchMetadataForStruct(key)
	if known, ok := field.(strategicpatch.PatchMetaFromStruct); ok {
		return shape{known.T}, meta, nil
	}
	return shape{}, meta, nil
}

func (s shape) LookupPatchMetadataForSlice(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	list, meta, err := s.LookupPatchMetadataForStruct(key)
	return list.(shape).within(reflect.Slice), meta, err
}

func (s shape) Name() string { return fmt.Sprint(s.t) }

// within returns the shape of the items, if this is a container of that kind.
func (s shape) within(kind reflect.Kind) shape {
	if s.t == nil || s.t.Kind() != kind {
		return shape{}
	}
	return shape{s.t.Elem()}
}
