package recommendations

import (
	"fmt"
	"io"
	"sync"

	"github.com/hubward/hubward/cli/output"
)

// journal prints a line for each workload as soon as it is done, from several clusters at once.
type journal struct {
	out, notes io.Writer

	mu           sync.Mutex
	done, failed int
}

func (j *journal) succeed(line, suffix string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.done++
	fmt.Fprintln(j.out, output.Line(line)+suffix)
}

func (j *journal) fail(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failed++
	fmt.Fprintln(j.notes, output.Line(line))
}
