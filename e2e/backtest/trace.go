// Package backtest scores the Resource recommender on a trace of real usage. It
// loads the first week into a real Prometheus, has the spoke advise on it, and
// holds that advice against the second week.
package backtest

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hubward/hubward/e2e/usage"
)

// minSamples is how many a machine needs in each week to be scored.
const minSamples = 1000

var columns = []string{"vm", "unix_seconds", "cpu_provisioned_millicores", "cpu_used_millicores", "memory_provisioned_kib", "memory_used_kib"}

// Machine is one machine of a trace. Its samples' times count from the trace's
// start, as if that were the Unix epoch.
type Machine struct {
	Name string

	// Provisioned is its size at the end of the first week.
	Provisioned   Size
	First, Second []usage.Sample
}

// Size is a request.
type Size struct{ Cores, Bytes float64 }

type row struct {
	usage.Sample
	provisioned Size
}

// ReadTrace reads a CSV file, which may be gzipped.
func ReadTrace(path string) ([]Machine, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	in, err := openCSV(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	rows, start, err := readRows(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var machines []Machine
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		slices.SortStableFunc(rows[name], func(a, b row) int { return a.Time.Compare(b.Time) })
		m := Machine{Name: name}
		for _, r := range rows[name] {
			age := r.Time.Sub(start)
			if r.Time = time.Unix(0, 0).Add(age); age < usage.Week {
				m.First, m.Provisioned = append(m.First, r.Sample), r.provisioned
			} else if age < 2*usage.Week {
				m.Second = append(m.Second, r.Sample)
			}
		}
		if min(len(m.First), len(m.Second)) >= minSamples {
			machines = append(machines, m)
		}
	}
	if len(machines) == 0 {
		return nil, fmt.Errorf("%s: no machine has %d samples in each of the first two weeks", path, minSamples)
	}
	return machines, nil
}

// openCSV goes by the content and not the name, and skips a byte order mark.
func openCSV(file io.Reader) (*csv.Reader, error) {
	in := bufio.NewReader(file)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReader(unzipped)
	}
	const mark = "\uFEFF"
	if first, _ := in.Peek(len(mark)); string(first) == mark {
		_, _ = in.Discard(len(mark)) // They are buffered.
	}
	records := csv.NewReader(in)
	records.TrimLeadingSpace = true
	// The archive's own files have semicolons.
	ahead, _ := in.Peek(in.Size())
	if header, _, _ := strings.Cut(string(ahead), "\n"); strings.Contains(header, ";") && !strings.Contains(header, ",") {
		records.Comma = ';'
	}
	return records, nil
}

func readRows(in *csv.Reader) (rows map[string][]row, start time.Time, err error) {
	header, err := in.Read()
	for i := range header {
		header[i] = strings.ToLower(strings.TrimSpace(header[i]))
	}
	var at [6]int
	for i, column := range columns {
		if at[i] = slices.Index(header, column); at[i] < 0 {
			return nil, start, cmp.Or(err, fmt.Errorf("there is no column %s; a trace has %s", column, strings.Join(columns, ",")))
		}
	}
	rows = map[string][]row{}
	for {
		record, err := in.Read()
		if errors.Is(err, io.EOF) {
			return rows, start, nil
		} else if err != nil {
			return nil, start, err
		}
		for i := range record {
			record[i] = strings.TrimSpace(record[i])
		}
		if slices.Max(record) == "" {
			continue
		}
		var n [6]float64
		for i := 1; i < len(at); i++ {
			if n[i], err = strconv.ParseFloat(record[at[i]], 64); err != nil || !(n[i] >= 0) || math.IsInf(n[i], 0) {
				line, _ := in.FieldPos(at[i])
				return nil, start, fmt.Errorf("line %d: %s is %q, not a number from zero up", line, columns[i], record[at[i]])
			}
		}
		r := row{usage.Sample{Time: time.Unix(int64(n[1]), 0), Cores: n[3] / 1000, Bytes: n[5] * 1024}, Size{n[2] / 1000, n[4] * 1024}}
		if start.IsZero() || r.Time.Before(start) {
			start = r.Time
		}
		rows[record[at[0]]] = append(rows[record[at[0]]], r)
	}
}
