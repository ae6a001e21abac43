package explain

import (
	"fmt"
	"strings"

	"github.com/hubward/hubward/cli/output"
)

// contentsText lists a bundle's objects and their health.
func (o object) contentsText(style output.Style) string {
	if !o.reportsContents {
		return ""
	}
	if o.Contents == nil {
		return "The cluster's report does not list this bundle's objects. Its status on the cluster does.\n"
	}
	table := output.Table{Header: "OBJECT\tHEALTH\tMESSAGE"}
	for _, health := range o.Contents.Objects {
		table.Add(health.Object, string(health.State), health.Message)
	}
	if o.Contents.Omitted == 0 {
		return table.Text(style)
	}
	return table.Text(style) + fmt.Sprintf("And %d more, of %d. Those that are not ready are listed first.\n", o.Contents.Omitted, o.Contents.Total)
}

// maxBundleSpecLines keeps a bundle's manifests from pushing all else off the screen.
const maxBundleSpecLines = 100

// cut returns the first lines of a bundle's spec, and says how many follow.
func cut(spec string) string {
	lines := strings.SplitAfter(strings.TrimSuffix(spec, "\n"), "\n")
	if len(lines) <= maxBundleSpecLines {
		return spec
	}
	return strings.Join(lines[:maxBundleSpecLines], "") + fmt.Sprintf("# And %d more lines, which -o yaml shows.\n", len(lines)-maxBundleSpecLines)
}
