package cli

import (
	"context"

	"github.com/spf13/cobra"
)

// stdin is a command's standard input, which an interrupt ends.
type stdin struct{ cmd *cobra.Command }

func (s stdin) Read(p []byte) (int, error) {
	type result struct {
		n   int
		err error
	}
	// A read cannot be called off, so one that is given up must not have p.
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
