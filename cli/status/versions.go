package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/text"
)

// versionRow is the spokes that last reported one version. That is empty for those that never have.
type versionRow struct {
	Version  string   `json:"version"`
	Clusters []string `json:"clusters"`
}

// spread returns the spokes' versions, the newest first.
func spread(spokes []spokeRow) []versionRow {
	rows := []versionRow{}
	for _, group := range output.GroupBy(spokes, func(s spokeRow) string { return s.Version }) {
		row := versionRow{Version: group[0].Version}
		for _, spoke := range group {
			row.Clusters = append(row.Clusters, spoke.Name)
		}
		rows = append(rows, row)
	}
	parse := func(row versionRow) *semver.Version {
		version, _ := semver.NewVersion(row.Version) // What is no version goes last.
		return cmp.Or(version, semver.New(0, 0, 0, "0", ""))
	}
	slices.SortFunc(rows, func(a, b versionRow) int {
		return cmp.Or(parse(b).Compare(parse(a)), cmp.Compare(b.Version, a.Version))
	})
	return rows
}

func versionTable(rows []versionRow, style output.Style) string {
	table := output.Table{Header: "SPOKE VERSION\tCOUNT\tCLUSTERS"}
	for _, row := range rows {
		table.Add(cmp.Or(row.Version, "unknown"), fmt.Sprint(len(row.Clusters)), text.Some(row.Clusters, namedInRow))
	}
	return table.Text(style)
}
