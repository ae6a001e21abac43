package kube

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StatusOfSameObject returns a patch that fails on an object which was made again, but
// not on one which was edited.
func StatusOfSameObject[S any](status S) client.Patch { return statusPatch[S]{status: status} }

// StatusOfSameVersion returns a patch that conflicts with any change to the object.
func StatusOfSameVersion[S any](status S) client.Patch {
	return statusPatch[S]{status: status, versioned: true}
}

type statusPatch[S any] struct {
	status    S
	versioned bool
}

func (statusPatch[S]) Type() types.PatchType { return types.JSONPatchType }

func (p statusPatch[S]) Data(obj client.Object) ([]byte, error) {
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
