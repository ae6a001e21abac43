package life_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
)

var readmeRow = regexp.MustCompile("(?m)^\\| `([^`]+)` \\|")

func TestEachReadmeNamesEveryValueAndNoOther(t *testing.T) {
	for _, chart := range []string{"../../charts/hub", "../../charts/spoke"} {
		values, err := common.ReadValuesFile(filepath.Join(chart, "values.yaml"))
		if err != nil {
			t.Fatal(err)
		}
		readme, err := os.ReadFile(filepath.Join(chart, "README.md"))
		if err != nil {
			t.Fatal(err)
		}
		leaves := leavesOf("", values)
		var named []string
		for _, row := range readmeRow.FindAllStringSubmatch(string(readme), -1) {
			named = append(named, row[1])
			if !slices.ContainsFunc(leaves, func(leaf string) bool { return strings.HasPrefix(leaf+".", row[1]+".") }) {
				t.Errorf("%s: README.md names %s, which is no value; run make generate", chart, row[1])
			}
		}
		for _, leaf := range leaves {
			if !slices.Contains(named, leaf) {
				t.Errorf("%s: README.md lacks %s; run make generate", chart, leaf)
			}
		}
	}
}

// leavesOf counts a map of labels as one value.
func leavesOf(prefix string, values common.Values) (leaves []string) {
	for key := range values {
		if strings.Contains(key, "/") {
			return []string{strings.TrimSuffix(prefix, ".")}
		}
		if group, err := values.Table(key); err == nil && len(group) > 0 {
			leaves = append(leaves, leavesOf(prefix+key+".", group)...)
		} else {
			leaves = append(leaves, prefix+key)
		}
	}
	return leaves
}
