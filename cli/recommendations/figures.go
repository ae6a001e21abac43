package recommendations

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/savings"
)

// figures are savings in the units that people price.
type figures struct {
	Cores         float64 `json:"cores"`
	MemoryGiB     float64 `json:"memoryGiB"`
	StorageGiB    float64 `json:"storageGiB"`
	LoadBalancers int64   `json:"loadBalancers"`

	// Money is absent without prices.
	Money *float64 `json:"money,omitempty"`
}

func (f savingsFormat) priced() bool { return f.prices != savings.Prices{} }

func (f savingsFormat) figures(a savings.Amounts) figures {
	shown := figures{a.Cores(), rounded(float64(a.MemoryBytes)/savings.GiB, 3), rounded(float64(a.StorageBytes)/savings.GiB, 3), a.LoadBalancers, nil}
	if f.priced() {
		shown.Money = new(rounded(a.Worth(f.prices), 2))
	}
	return shown
}

// sums are the totals of some targets. Net is Free less Add.
type sums struct {
	Targets     int64   `json:"targets"`
	Changes     int64   `json:"changes"`
	AtRisk      int64   `json:"atRisk"`
	WithoutData int64   `json:"withoutData"`
	Free        figures `json:"free"`
	Add         figures `json:"add"`
	Net         figures `json:"net"`
}

func (f savingsFormat) sums(t spokev1.Totals) sums {
	free, add := savings.Of(t.Free), savings.Of(t.Add)
	return sums{t.Targets, t.Changes, t.AtRisk, t.WithoutData, f.figures(free), f.figures(add), f.figures(free.Minus(add))}
}

// sheet is rows for a table or for CSV. Each row has the same columns.
type sheet struct {
	header []string
	rows   [][]cell
}

// cell is a number, or text that may come from anyone.
type cell struct {
	column, value string
	isText        bool
}

func word(column, value string) cell { return cell{column, value, true} }

func figure[N int64 | float64](column string, n N) cell {
	return cell{column: column, value: strconv.FormatFloat(float64(n), 'f', -1, 64)}
}

func (s *sheet) add(parts ...[]cell) { s.rows = append(s.rows, slices.Concat(parts...)) }

// newSheet takes its columns from a sample row.
func newSheet(sample ...[]cell) *sheet {
	s := &sheet{}
	for _, c := range slices.Concat(sample...) {
		s.header = append(s.header, c.column)
	}
	return s
}

func (f savingsFormat) figureCells(n figures) []cell {
	return append([]cell{
		figure("cores", n.Cores), figure("memory_gib", n.MemoryGiB), figure("storage_gib", n.StorageGiB), figure("load_balancers", n.LoadBalancers),
	}, f.moneyCells("money", n)...)
}

func (f savingsFormat) sumCells(s sums) []cell {
	return append([]cell{
		figure("targets", s.Targets), figure("changes", s.Changes), figure("at_risk", s.AtRisk), figure("no_data", s.WithoutData),
		figure("free_cores", s.Free.Cores), figure("free_gib", s.Free.MemoryGiB), figure("add_cores", s.Add.Cores), figure("add_gib", s.Add.MemoryGiB),
		figure("storage_gib", s.Free.StorageGiB), figure("load_balancers", s.Free.LoadBalancers),
	}, f.moneyCells("net_money", s.Net)...)
}

func (f savingsFormat) moneyCells(column string, n figures) []cell {
	if !f.priced() {
		return nil
	}
	return []cell{{column: column, value: strconv.FormatFloat(ptr.Deref(n.Money, 0), 'f', 2, 64)}}
}

// table hides the columns for storage and load balancers if they are all zero, unless the
// style is wide.
func (s *sheet) table(style output.Style, empty string) string {
	shown := func(i int) bool {
		return style.Wide || (s.header[i] != "storage_gib" && s.header[i] != "load_balancers") || slices.ContainsFunc(s.rows, func(row []cell) bool { return row[i].value != "0" })
	}
	t := output.Table{Empty: empty}
	for i, column := range s.header {
		if shown(i) {
			t.Header += "\t" + strings.ToUpper(strings.ReplaceAll(column, "_", " "))
		}
	}
	t.Header = t.Header[1:]
	for _, row := range s.rows {
		var cells []string
		for i, c := range row {
			if shown(i) {
				cells = append(cells, c.value)
			}
		}
		t.Add(cells...)
	}
	return t.Text(style)
}

func (s *sheet) writeCSV(out io.Writer) error {
	records := [][]string{s.header}
	for _, row := range s.rows {
		var record []string
		for _, c := range row {
			if c.isText {
				c.value = output.CSVText(c.value)
			}
			record = append(record, c.value)
		}
		records = append(records, record)
	}
	return csv.NewWriter(out).WriteAll(records)
}

// rounded never returns a negative zero.
func rounded(n float64, digits int) float64 {
	return math.Round(n*math.Pow10(digits))/math.Pow10(digits) + 0
}
