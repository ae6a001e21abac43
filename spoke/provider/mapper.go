package provider

import (
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// rememberingMapper looks each kind up once. A cache that spans namespaces asks
// for a kind's scope on every read, and the answer is a search of every group.
type rememberingMapper struct {
	meta.RESTMapper

	// found maps a GroupVersionKind to its *meta.RESTMapping.
	found sync.Map
}

// RESTMapping remembers no failure, since a CRD may yet be installed.
func (m *rememberingMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if len(versions) != 1 {
		return m.RESTMapper.RESTMapping(kind, versions...)
	}
	gvk := kind.WithVersion(versions[0])
	if mapping, ok := m.found.Load(gvk); ok {
		return mapping.(*meta.RESTMapping), nil
	}
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if err == nil {
		m.found.Store(gvk, mapping)
	}
	return mapping, err
}
