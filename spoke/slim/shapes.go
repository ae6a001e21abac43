package slim

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
)

// shapes are the lists of requests that were seen last. A list takes over half a
// kilobyte however short it is, and most pods ask for the same as some other.
var shapes = lru.New(1024)

// shared returns a list that equals requests, and must not be modified.
func shared(requests corev1.ResourceList) corev1.ResourceList {
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		quantity := requests[name]
		key.WriteString(string(name) + "=" + quantity.String() + ",")
	}
	if list, ok := shapes.Get(key.String()); ok {
		return list.(corev1.ResourceList)
	}
	shapes.Add(key.String(), requests)
	return requests
}
