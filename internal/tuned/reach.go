package tuned

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// Reach returns, sorted, those of the files that a profile may need on some
// node: itself, and whatever its includes may turn out to name. A nil file is
// one that did not parse.
func Reach(name string, files map[string]*File) []string {
	seen := map[string]bool{}
	var visit func(pattern string)
	visit = func(pattern string) {
		for _, name := range matching(pattern, files) {
			if seen[name] {
				continue
			}
			seen[name] = true
			includes := files[name].mayInclude()
			if files[name] == nil || slices.Contains(includes, name) {
				includes = append(includes, stockIncludes[name]...)
			}
			for _, include := range includes {
				visit(include)
			}
		}
	}
	visit(name)
	maps.DeleteFunc(seen, func(name string, _ bool) bool {
		_, defined := files[name]
		return !defined
	})
	return slices.Sorted(maps.Keys(seen))
}

func matching(pattern string, files map[string]*File) []string {
	if !strings.Contains(pattern, "*") {
		return []string{pattern}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(files)), maps.Keys(stockIncludes))
	return slices.DeleteFunc(names, func(name string) bool {
		matches, _ := path.Match(pattern, name)
		return !matches
	})
}

// mayInclude returns the names that a file includes, with a * for each part
// that only the node can work out.
func (f *File) mayInclude() []string {
	if f == nil {
		return nil
	}
	const chosen = "\x00"
	var choices []string
	list, err := expand(f.main().value("include"), nil, func(name string, args []string) (string, error) {
		if !slices.Contains(choosingFunctions, name) {
			return "*", nil
		}
		choices = append(choices, args...)
		return chosen, nil
	})
	if err != nil {
		return nil // and the node reports it
	}
	var patterns []string
	for _, item := range splitList(strings.Join(append(choices, list), ",")) {
		if item = strings.TrimPrefix(item, "-"); item != chosen {
			patterns = append(patterns, strings.ReplaceAll(item, chosen, "*"))
		}
	}
	return patterns
}

// choosingFunctions return one of their arguments.
var choosingFunctions = []string{"virt_check", "cpuinfo_check", "lscpu_check", "regex_search_ternary"}

// stockIncludes says what TuneD's stock profiles include. A Tuning may define
// any of those names, and then takes the stock profile's place in them.
var stockIncludes = map[string][]string{
	"atomic-guest":               {"virtual-guest"},
	"atomic-host":                {"throughput-performance"},
	"aws":                        {"throughput-performance"},
	"cpu-partitioning-powersave": {"cpu-partitioning"},
	"cpu-partitioning":           {"network-latency"},
	"desktop-powersave":          {"server-powersave"},
	"desktop":                    {"balanced"},
	"enterprise-storage":         {"throughput-performance"},
	"hpc-compute":                {"latency-performance"},
	"laptop-ac-powersave":        {"desktop-powersave"},
	"laptop-battery-powersave":   {"powersave"},
	"mssql":                      {"throughput-performance"},
	"network-latency":            {"latency-performance"},
	"network-throughput":         {"throughput-performance"},
	"openshift-control-plane":    {"openshift"},
	"openshift-node":             {"openshift"},
	"openshift":                  {"virtual-guest", "throughput-performance"},
	"oracle":                     {"throughput-performance"},
	"postgresql":                 {"throughput-performance"},
	"realtime-virtual-guest":     {"realtime"},
	"realtime-virtual-host":      {"realtime"},
	"realtime":                   {"network-latency"},
	"sap-netweaver":              {"throughput-performance"},
	"spectrumscale-ece":          {"throughput-performance"},
	"virtual-guest":              {"throughput-performance"},
	"virtual-host":               {"throughput-performance"},
}
