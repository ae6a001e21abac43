package tuning

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/spoke/nodes"
)

// maxConflicts is how many lost keys a message names.
const maxConflicts = 3

// winner is the first Tuning that sets a key, with its value.
type winner struct {
	tuning, key string
	value       spokev1.SysctlValue
}

type winnersByFile map[string]winner

// conflicting returns the winner that keeps a file from having a value.
func (winners winnersByFile) conflicting(file string, value spokev1.SysctlValue) (first winner, found bool) {
	if first, found = winners[file]; found {
		return first, !tuned.SameValue(string(first.value), string(value))
	}
	first, found = winners[tuned.Counterpart(file)]
	return first, found && !tuned.SameValue(string(first.value), "0") && !tuned.SameValue(string(value), "0")
}

// mergeSysctls returns a share for each of the Tunings that has sysctls. Those
// that agree on a key all get it, so it stays when one of them goes.
func mergeSysctls(tunings []*spokev1.Tuning, selectedBy []int) map[int]nodes.Share {
	winners := winnersByFile{}
	shares := map[int]nodes.Share{}

	for _, i := range selectedBy {
		sysctls := tunings[i].Spec.Sysctls
		if len(sysctls) == 0 {
			continue
		}
		won := map[string]spokev1.SysctlValue{}
		var lost []string
		for _, key := range slices.Sorted(maps.Keys(sysctls)) {
			file := key // The agent reports an invalid key.
			if setting, err := tuned.Sysctl(key, ""); err == nil {
				file = tuned.Identity(setting.File)
			}
			if first, found := winners.conflicting(file, sysctls[key]); found {
				lost = append(lost, fmt.Sprintf("%s loses to Tuning %s, which sets %s to %.60q", key, first.tuning, first.key, first.value))
				continue
			}
			if _, taken := winners[file]; !taken {
				winners[file] = winner{tunings[i].Name, key, sysctls[key]}
			}
			won[key] = sysctls[key]
		}

		share := nodes.Share{Fault: conflict(lost)}
		if len(won) > 0 {
			share.Entry = &spokev1.NodeEntry{Sysctls: won}
		}
		shares[i] = share
	}
	return shares
}

func conflict(lost []string) *nodes.Fault {
	if len(lost) == 0 {
		return nil
	}
	if more := len(lost) - maxConflicts; more > 0 {
		lost = append(lost[:maxConflicts], fmt.Sprintf("and %d more", more))
	}
	return nodes.Failed(reasons.Conflict, "%s: give both one value, or select different nodes", strings.Join(lost, "; "))
}
