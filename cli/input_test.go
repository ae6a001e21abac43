package cli

import (
	"context"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/cli/command"
)

func TestAnInterruptEndsTheWaitForInput(t *testing.T) {
	g := NewWithT(t)
	silent, writer := io.Pipe()
	defer writer.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	root := New("hubward", "import", "-f", "-")
	root.SetErr(io.Discard)
	root.SetContext(ctx)

	root.SetIn(strings.NewReader("yes\n"))
	g.Expect(command.Confirm(root, "Go ahead?")).To(BeTrue())

	interrupt()
	root.SetIn(silent)
	g.Expect(command.Confirm(root, "Go ahead?")).To(BeFalse())
	g.Expect(root.Execute()).To(HaveOccurred())
}
