package remote

import (
	"fmt"
	"io"
	"strings"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/text"
)

// ExitPartial is the exit code if some clusters have answered, and others have not.
const ExitPartial = 2

// ExitCodes is a paragraph for the help of a command that asks clusters.
const ExitCodes = `Clusters that do not answer are named on standard error, with the cause. The exit code is then 2,
or 1 if none has answered.`

// Failure is why one cluster has given no answer.
type Failure struct {
	Cluster string `json:"cluster"`
	Cause   string `json:"cause"`
}

// Failures are those of one question.
type Failures []Failure

// Print writes a line for each cause, with all the clusters that have it.
func (f Failures) Print(out io.Writer, lead string) {
	general := func(one Failure) string { return output.Generalize(one.Cause, one.Cluster, "") }
	for _, group := range output.GroupBy(f, general) {
		var clusters []string
		cause := group[0].Cause
		for _, one := range group {
			if clusters = append(clusters, one.Cluster); one.Cause != group[0].Cause {
				cause = general(one)
			}
		}
		fmt.Fprintf(out, "%s %s: %s\n", lead, strings.Join(clusters, ", "), output.Line(cause))
	}
}

// Report prints the failures, and returns the error that ends a command which has asked so many clusters.
func (f Failures) Report(out io.Writer, asked int) error {
	f.Print(out, "No answer from")
	switch len(f) {
	case 0:
		return nil
	case asked:
		return fmt.Errorf("%s did not answer", text.Count(asked, "cluster"))
	default:
		return command.WithExitCode(fmt.Errorf("%d of %d clusters did not answer", len(f), asked), ExitPartial)
	}
}
