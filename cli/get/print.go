package get

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/util/jsonpath"
	kubectlget "k8s.io/kubectl/pkg/cmd/get"

	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/text"
)

// clusterAnnotation names the cluster on each object that is printed. No cluster stores it.
const clusterAnnotation = "hubward.dev/from-cluster"

const customColumns = "custom-columns="

var formats = []string{"table", "wide", "json", "yaml", "name", customColumns, "jsonpath=", "jsonpath-file=", "go-template=", "go-template-file="}

// printer turns the clusters' answers into one output.
type printer struct {
	format                string
	noHeaders, showLabels bool

	// columns are those of -o custom-columns.
	columns []kubectlget.Column
}

func (p *printer) wantsTables() bool {
	return p.format == "" || p.format == "table" || p.format == "wide"
}

func (p *printer) parse() error {
	spec, isCustom := strings.CutPrefix(p.format, customColumns)
	switch {
	case p.showLabels && !p.wantsTables():
		return fmt.Errorf("--show-labels is for a table, and not for -o %s", p.format)
	case p.wantsTables(), output.Format(p.format).ForMachines():
		return nil
	case isCustom:
		parsed, err := kubectlget.NewCustomColumnsPrinterFromSpec(spec, nil, false)
		if err != nil {
			return fmt.Errorf("--output: %w", err)
		}
		p.columns = parsed.Columns
		return p.addCustomRows(&list{})
	}
	_, err := p.linePrinter()
	if genericclioptions.IsNoCompatiblePrinterError(err) {
		return fmt.Errorf("--output %q is unknown: use one of %s", p.format, strings.Join(formats, ", "))
	} else if err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	return nil
}

// linePrinter returns a new one each time, because running a JSONPath changes it.
func (p *printer) linePrinter() (printers.ResourcePrinter, error) {
	if p.format == "name" {
		return &printers.NamePrinter{}, nil
	}
	return genericclioptions.NewKubeTemplatePrintFlags().ToPrinter(p.format)
}

// prepare does all that can fail for one cluster's objects, so that the others are still printed.
func (p *printer) prepare(cluster string, q query, f *found) error {
	for _, l := range f.lists {
		for _, obj := range l.objects {
			obj.SetManagedFields(nil)
			obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{clusterAnnotation: cluster}))
			if obj.GetAnnotations()[clusterAnnotation] != cluster {
				return fmt.Errorf("it has sent a %s without metadata", l.kind.Kind)
			}
		}
		if p.wantsTables() {
			l.tabulate()
		} else if p.columns != nil {
			if err := p.addCustomRows(l); err != nil {
				return err
			}
		}
	}
	if p.wantsTables() || p.columns != nil || output.Format(p.format).ForMachines() {
		return nil
	}
	return p.addLines(q, f)
}

// addLines runs a template on what kubectl would have got from the cluster: a named object, or else a List.
func (p *printer) addLines(q query, f *found) error {
	all := listOf(f)
	if len(all.Items) == 0 {
		return nil
	}
	var subject runtime.Object = all
	if len(q.names) == 1 && len(f.lists) == 1 && !q.allNamespaces {
		subject = &all.Items[0]
	}
	lines, err := p.linePrinter()
	if err != nil {
		return err
	}
	var printed strings.Builder
	if err := lines.PrintObj(subject, &printed); err != nil {
		// The rest of the message is a dump of the objects.
		cause, _, _ := strings.Cut(err.Error(), "Printing more information")
		return fmt.Errorf("printing its objects: %s", strings.TrimSpace(cause))
	}
	f.lines = slices.Collect(strings.Lines(text.Printable(printed.String(), "\n\t")))
	return nil
}

// addCustomRows fills the cells as kubectl does. Its own printer would let a value with a line
// break pass for another cluster's row.
func (p *printer) addCustomRows(l *list) error {
	l.rows = make([]row, len(l.objects))
	for _, column := range p.columns {
		l.columns = append(l.columns, metav1.TableColumnDefinition{Name: column.Header})
		path := jsonpath.New(column.Header).AllowMissingKeys(true)
		if err := path.Parse(column.FieldSpec); err != nil {
			return fmt.Errorf("the column %s: %w", column.Header, err)
		}
		for i, obj := range l.objects {
			results, err := path.FindResults(obj.Object)
			if err != nil {
				return fmt.Errorf("the column %s: %w", column.Header, err)
			}
			var values []string
			for _, value := range slices.Concat(results...) {
				values = append(values, fmt.Sprint(value))
			}
			l.rows[i].cells = append(l.rows[i].cells, cmp.Or(strings.Join(values, ","), noneCell))
		}
	}
	return nil
}

func listOf(answers ...*found) *unstructured.UnstructuredList {
	all := &unstructured.UnstructuredList{}
	all.SetAPIVersion("v1")
	all.SetKind("List")
	for _, f := range answers {
		for _, l := range f.lists {
			all.Items = append(all.Items, l.objects...)
		}
	}
	return all
}

func (p *printer) print(out io.Writer, q query, answers []remote.Answer[*found]) error {
	if p.wantsTables() || p.columns != nil {
		return p.printTables(out, q, answers)
	}
	var (
		all   []*found
		lines strings.Builder
	)
	for _, answer := range answers {
		all = append(all, answer.Value)
		for _, line := range answer.Value.lines {
			fmt.Fprintf(&lines, "%s\t%s\n", answer.Cluster, strings.TrimSuffix(line, "\n"))
		}
	}
	if format := output.Format(p.format); format.ForMachines() {
		return output.Encode(out, format, listOf(all...))
	}
	_, err := io.WriteString(out, lines.String())
	return err
}
