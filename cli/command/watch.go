package command

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/wake"
)

// watchPause is the least time between two reads of a watch.
const watchPause = 500 * time.Millisecond

// follow shows the view after each change. An interrupt ends it without an error.
func (d *Display) follow(cmd *cobra.Command, hub fleet.Hub, read func(context.Context, fleet.Hub) (View, error)) error {
	changed := wake.New()
	changed.Raise()
	group, ctx := errgroup.WithContext(cmd.Context())
	watched, scope := fleet.Kinds(), client.InNamespace("")
	if hub.IsTenant(ctx) {
		watched, scope = fleet.TenantKinds(), client.InNamespace(hub.Own)
	}
	for _, kind := range watched {
		group.Go(func() error { return signalChanges(ctx, hub, kind, scope, changed) })
	}
	group.Go(func() error { return signalLiveness(ctx, hub.Liveness, changed) })
	group.Go(func() error { return d.redraw(ctx, cmd, hub, read, changed) })
	if err := group.Wait(); cmd.Context().Err() == nil {
		return err
	}
	return nil
}

func (d *Display) redraw(ctx context.Context, cmd *cobra.Command, hub fleet.Hub, read func(context.Context, fleet.Hub) (View, error), changed wake.Signal) error {
	for shown := []byte(nil); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
		began := time.Now()
		v, err := read(ctx, hub)
		if err != nil {
			return err
		}
		// Views are compared as JSON, because the ages in their text change all the time.
		var data bytes.Buffer
		if err := output.Encode(&data, output.JSON, v); err != nil {
			return err
		}
		if !bytes.Equal(data.Bytes(), shown) {
			fmt.Fprint(cmd.OutOrStdout(), d.separator(cmd.OutOrStdout(), shown == nil))
			if err := Show(cmd, d.format, v); err != nil {
				return err
			}
			shown = data.Bytes()
		}
		// A large, busy fleet is read for at most a third of the time.
		wake.Sleep(ctx, max(watchPause, 2*time.Since(began)))
	}
}

// separator returns what is printed before each view. On a terminal, it clears the screen.
func (d *Display) separator(out io.Writer, first bool) string {
	switch {
	case d.format == output.YAML:
		return "---\n"
	case d.format == output.JSON:
		return ""
	case output.StyleOf(out, d.format).Colour:
		return "\x1b[H\x1b[2J"
	case first:
		return ""
	default:
		return "\n--- " + time.Now().UTC().Format(time.RFC3339) + "\n"
	}
}

// signalChanges watches a kind until ctx ends. The server ends a watch now and then, so
// each new watch also raises the signal, in case a change fell in between.
func signalChanges(ctx context.Context, hub client.WithWatch, kind string, scope client.InNamespace, changed wake.Signal) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(hubv1.GroupVersion.WithKind(kind + "List"))
	for ; ctx.Err() == nil; wake.Sleep(ctx, watchPause) {
		events, err := hub.Watch(ctx, list, scope)
		if fleet.IsUnavailable(err) && kind != fleet.SpokeKind && kind != fleet.ReportKind && (kind == fleet.ContractKind || !mayList(ctx, hub, list, scope)) {
			return nil // fleet.Read does without them, and warns of that.
		} else if err != nil {
			return fmt.Errorf("watching the kind %s: %w", kind, err)
		}
		changed.Raise()
		for range events.ResultChan() {
			changed.Raise()
		}
	}
	return nil
}

// mayList reports whether a kind is shown. One that is shown must also be watched, or the
// view would go stale without a word.
func mayList(ctx context.Context, hub client.Client, list *metav1.PartialObjectMetadataList, scope client.InNamespace) bool {
	return !fleet.IsUnavailable(hub.List(ctx, list.DeepCopy(), scope, client.Limit(1)))
}

// signalLiveness signals when the hub stops or starts, which changes none of its objects.
func signalLiveness(ctx context.Context, checker *liveness.Checker, changed wake.Signal) error {
	for last := (liveness.Status{}); ctx.Err() == nil; wake.Sleep(ctx, liveness.Interval) {
		status, err := checker.Check(ctx)
		if err != nil {
			return err
		}
		if status != last {
			last = status
			changed.Raise()
		}
	}
	return nil
}
