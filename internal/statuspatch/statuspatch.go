// Package statuspatch replaces the whole of a status that has one writer.
package statuspatch

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SameObject returns a patch that fails on an object which was made again, but
// not on one which was edited.
func SameObject[S any](status S) client.Patch { return patch[S]{status: status} }

// SameVersion returns a patch that conflicts with any change to the object.
func SameVersion[S any](status S) client.Patch { return patch[S]{status: status, versioned: true} }

type patch[S any] struct {
	status    S
	versioned bool
}

func (patch[S]) Type() types.PatchType { return types.JSONPatchType }

func (p patch[S]) Data(obj client.Object) ([]byte, error) {
	status, err := json.Marshal(p.status)
	if err != nil {
		return nil, fmt.Errorf("encoding the status of %s: %w", obj.GetName(), err)
	}
	precondition := fmt.Sprintf(`{"op":"test","path":"/metadata/uid","value":%q}`, obj.GetUID())
	if p.versioned {
		// A test that fails is Invalid, where this is a Conflict.
		precondition = fmt.Sprintf(`{"op":"replace","path":"/metadata/resourceVersion","value":%q}`, obj.GetResourceVersion())
	}
	return fmt.Appendf(nil, `[%s,{"op":"add","path":"/status","value":%s}]`, precondition, status), nil
}
