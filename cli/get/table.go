package get

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
)

const (
	noneCell = "<none>"

	// unknownCell is in a column that the row's cluster does not have.
	unknownCell = "<unknown>"
)

// printTables prints a table for each kind. Custom columns are the same for all kinds, so they make one.
func (p *printer) printTables(out io.Writer, q query, answers []remote.Answer[*found]) error {
	var lists []remote.Answer[*list]
	for _, answer := range answers {
		for _, l := range answer.Value.lists {
			if len(l.rows) > 0 {
				lists = append(lists, remote.Answer[*list]{Cluster: answer.Cluster, Value: l})
			}
		}
	}
	kinds := output.GroupBy(lists, func(l remote.Answer[*list]) (kind schema.GroupKind) {
		if p.columns == nil {
			kind = l.Value.kind
		}
		return kind
	})
	for i, ofKind := range kinds {
		if i > 0 && !p.noHeaders {
			fmt.Fprintln(out)
		}
		layout := tableLayout{
			namespace: q.allNamespaces && p.columns == nil && slices.ContainsFunc(ofKind, func(l remote.Answer[*list]) bool { return l.Value.namespaced }),
			kind:      len(kinds) > 1 || len(q.kinds) > 1, labels: p.showLabels,
		}
		table := printers.NewTablePrinter(printers.PrintOptions{Wide: p.format == "wide", NoHeaders: p.noHeaders})
		if err := table.PrintObj(layout.merge(ofKind), out); err != nil {
			return err
		}
	}
	return nil
}

// tableLayout says what a table has besides the cluster, and the columns that the clusters have sent.
type tableLayout struct{ namespace, kind, labels bool }

// merge returns one table with every column that some cluster has.
func (t tableLayout) merge(lists []remote.Answer[*list]) *metav1.Table {
	columns, places := mergeColumns(lists)
	table := &metav1.Table{ColumnDefinitions: around(t, metav1.TableColumnDefinition{Name: "Cluster"}, metav1.TableColumnDefinition{Name: "Namespace"}, columns, metav1.TableColumnDefinition{Name: "Labels"})}
	for i, l := range lists {
		for _, r := range l.Value.rows {
			cells := slices.Repeat([]string{unknownCell}, len(columns))
			for from, cell := range r.cells[:min(len(r.cells), len(places[i]))] {
				if t.kind && l.Value.columns[from].Format == "name" {
					cell = strings.ToLower(l.Value.kind.String()) + "/" + cell
				}
				cells[places[i][from]] = cell
			}
			var printed metav1.TableRow
			for _, cell := range around(t, l.Cluster, r.namespace, cells, cmp.Or(labels.Set(r.labels).String(), noneCell)) {
				printed.Cells = append(printed.Cells, output.Line(cell))
			}
			table.Rows = append(table.Rows, printed)
		}
	}
	return table
}

// around puts the layout's own headers or cells around those of the clusters.
func around[T any](t tableLayout, cluster, namespace T, own []T, labels T) []T {
	all := []T{cluster}
	if t.namespace {
		all = append(all, namespace)
	}
	if all = append(all, own...); t.labels {
		all = append(all, labels)
	}
	return all
}

// mergeColumns matches columns by name. places says for each list where its columns are among the merged ones.
func mergeColumns(lists []remote.Answer[*list]) (merged []metav1.TableColumnDefinition, places [][]int) {
	type key struct {
		name string

		// repeat tells apart one table's columns of the same name.
		repeat int
	}
	known := map[key]int{}
	for _, l := range lists {
		var own []int
		repeats := map[string]int{}
		for _, column := range l.Value.columns {
			name := strings.ToUpper(output.Line(column.Name))
			k := key{name, repeats[name]}
			repeats[name]++
			if _, found := known[k]; !found {
				known[k], merged = len(merged), append(merged, metav1.TableColumnDefinition{Name: name, Priority: column.Priority})
			}
			if own = append(own, known[k]); column.Priority == 0 {
				merged[known[k]].Priority = 0
			}
		}
		places = append(places, own)
	}
	return merged, places
}
