package command

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
)

// View is a command's result. JSON and YAML show its fields, and people get its Text.
type View interface {
	Text(output.Style) string
}

// Show prints a view on standard output, in the format that the user chose.
func Show(cmd *cobra.Command, format output.Format, v View) error {
	out := cmd.OutOrStdout()
	if format.ForMachines() {
		return output.Encode(out, format, v)
	}
	_, err := io.WriteString(out, spell(cmd, v.Text(output.StyleOf(out, format))))
	return err
}

// Display holds the flags of a command that shows part of a hub.
type Display struct {
	format output.Format
	watch  bool
	warned sync.Once
}

// AddDisplayFlags adds --watch, and --output with these formats besides JSON and YAML.
func AddDisplayFlags(cmd *cobra.Command, others ...output.Format) *Display {
	d := &Display{}
	d.format.AddFlag(cmd, others...)
	cmd.Flags().BoolVarP(&d.watch, "watch", "w", false, "Show it again after each change, until interrupted.")
	return d
}

// Warn prints the model's warnings, but only the first time that it is called.
func (d *Display) Warn(cmd *cobra.Command, model *fleet.Model) {
	d.warned.Do(func() {
		for _, note := range model.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), note)
		}
		if hub := model.Hub; hub.Running == metav1.ConditionUnknown {
			fmt.Fprintf(cmd.ErrOrStderr(), "Assuming that the hub is running, which cannot be checked: %s; %s\n", hub.Message, hub.Fix)
		}
	})
}

// Run connects to the hub, and shows what read returns: once, or with --watch whenever
// that differs.
func (d *Display) Run(cmd *cobra.Command, kube *genericclioptions.ConfigFlags, read func(context.Context, fleet.Hub) (View, error)) error {
	hub, err := ConnectToHub(cmd, kube)
	if err != nil {
		return err
	}
	if d.watch {
		return d.follow(cmd, hub, read)
	}
	v, err := read(cmd.Context(), hub)
	if err != nil {
		return err
	}
	return Show(cmd, d.format, v)
}
