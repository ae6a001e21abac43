package command

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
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

// Confirm asks a question, and reports whether the user has answered yes.
func Confirm(cmd *cobra.Command, question string) bool {
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s [y/N] ", question)
	answer, _ := bufio.NewReader(stdin{cmd}).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return true
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Nothing was removed. --yes removes without asking.")
	return false
}
