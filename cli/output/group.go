package output

import "regexp"

// GroupBy returns the items that have the same key, in the order in which the keys first occur.
func GroupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, found := places[k]; !found {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], item)
	}
	return groups
}

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
	nameLike  = regexp.MustCompile(`\w+([-.]+\w+)*`)
)

// Generalize replaces a cluster's name, a node's name and times in a message with CLUSTER, NODE
// and TIME. Messages with the same cause are then equal.
func Generalize(message, cluster, node string) string {
	return nameLike.ReplaceAllStringFunc(timestamp.ReplaceAllString(message, "TIME"), func(word string) string {
		switch word {
		case cluster:
			return "CLUSTER"
		case node:
			return "NODE"
		}
		return word
	})
}
