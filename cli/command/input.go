package command

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// Stdin returns a command's standard input, which an interrupt ends.
func Stdin(cmd *cobra.Command) io.Reader { return stdin{cmd} }

type stdin struct{ cmd *cobra.Command }

func (s stdin) Read(p []byte) (int, error) {
	type result struct {
		n   int
		err error
	}
	// A read cannot be cancelled. It gets a buffer of its own, so that it cannot write to p
	// after this method has returned.
	ctx, own, done := s.cmd.Context(), make([]byte, len(p)), make(chan result, 1)
	go func() {
		n, err := s.cmd.InOrStdin().Read(own)
		done <- result{n, err}
	}()
	select {
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	case read := <-done:
		return copy(p, own[:read.n]), read.err
	}
}

// HasTerminal reports whether a person can answer on the command's standard input.
func HasTerminal(cmd *cobra.Command) bool {
	file, ok := cmd.InOrStdin().(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Ask asks a question, and reports whether the user has answered yes.
func Ask(cmd *cobra.Command, question string) bool {
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s [y/N] ", question)
	answer, _ := bufio.NewReader(stdin{cmd}).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

// Confirm is Ask, for a command that removes something.
func Confirm(cmd *cobra.Command, question string) bool {
	confirmed := Ask(cmd, question)
	if !confirmed {
		fmt.Fprintln(cmd.ErrOrStderr(), "Nothing was removed. --yes removes without asking.")
	}
	return confirmed
}
