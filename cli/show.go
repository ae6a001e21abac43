package cli

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
)

// view is an answer, which machines get as it is.
type view interface {
	Text(output.Style) string
}

func show(cmd *cobra.Command, format output.Format, v view) error {
	out := cmd.OutOrStdout()
	if format.ForMachines() {
		return output.Encode(out, format, v)
	}
	_, err := io.WriteString(out, spell(cmd, v.Text(output.StyleOf(out, format))))
	return err
}

// display is the flags of a command that shows part of a hub.
type display struct {
	format output.Format
	watch  bool
	warned sync.Once
}

func addDisplayFlags(cmd *cobra.Command, others ...output.Format) *display {
	d := &display{}
	d.format.AddFlag(cmd, others...)
	cmd.Flags().BoolVarP(&d.watch, "watch", "w", false, "Show it again after each change, until interrupted.")
	return d
}

// warn says once what the user may not read.
func (d *display) warn(cmd *cobra.Command, snapshot *fleet.Snapshot) {
	d.warned.Do(func() {
		for _, note := range snapshot.Unread {
			fmt.Fprintln(cmd.ErrOrStderr(), note)
		}
		if hub := snapshot.Hub; hub.Running == metav1.ConditionUnknown {
			fmt.Fprintf(cmd.ErrOrStderr(), "Assuming that the hub is running, which cannot be checked: %s; %s\n", hub.Message, hub.Fix)
		}
	})
}

// run shows what read returns: once, or with --watch whenever that differs.
func (d *display) run(cmd *cobra.Command, hub fleet.Hub, read func(context.Context) (view, error)) error {
	if d.watch {
		return d.follow(cmd, hub, read)
	}
	v, err := read(cmd.Context())
	if err != nil {
		return err
	}
	return show(cmd, d.format, v)
}
