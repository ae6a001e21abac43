package wire

// Share counts a cluster's objects by namespace, and keeps one namespace from using up
// MaxObjects. A namespace gets another object only while it holds fewer than there is room
// left. So one can have half of the limit, the next a quarter, and some room always remains.
type Share struct {
	total       int
	byNamespace map[string]int
}

// Add counts n more objects, which may be negative. namespace is "" for cluster-scoped ones.
func (s *Share) Add(namespace string, n int) {
	if s.total += n; namespace == "" {
		return
	}
	if s.byNamespace == nil {
		s.byNamespace = map[string]int{}
	}
	if s.byNamespace[namespace] += n; s.byNamespace[namespace] == 0 {
		delete(s.byNamespace, namespace)
	}
}

// HasRoom reports whether a namespace may have another object.
func (s *Share) HasRoom(namespace string) bool { return s.byNamespace[namespace] < MaxObjects-s.total }

// Full returns, in no order, the namespaces that hold some objects and may have no more.
func (s *Share) Full() (namespaces []string) {
	for namespace := range s.byNamespace {
		if !s.HasRoom(namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}
