package drain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/text"
)

// The exit codes are those of `hubward rollout undo`.
const (
	exitBlocked    = 2
	exitUnfinished = 3
)

const pollInterval = 500 * time.Millisecond

// NewCommand returns `hubward drain`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var timeout time.Duration
	cmd := spokeCommand(kube, "drain", "Move the policies that have picked a cluster to others", func(cmd *cobra.Command, hub fleet.Hub, name string, dryRun bool) error {
		model, err := fleet.Read(cmd.Context(), hub)
		if err != nil {
			return err
		}
		for _, kind := range kinds.All {
			if err := model.CheckListed(kind); err != nil {
				return err
			}
		}
		spoke, err := mark(cmd.Context(), hub, name, dryRun, func(spec *hubv1.SpokeSpec) { spec.Unschedulable, spec.Drain = true, true })
		if err != nil {
			return err
		}
		d := &drainer{hub: hub, cluster: name, out: cmd.OutOrStdout(), found: sets.New[kinds.Key](), shown: map[kinds.Key]string{}}
		fmt.Fprintln(d.out, "spoke/"+name, "cordoned"+dryRunSuffix(dryRun))
		if dryRun {
			return d.forecast(cmd.Context(), model, spoke)
		}
		d.find(model)
		return d.follow(cmd.Context(), timeout)
	})
	cmd.Long = cmd.Short + `.

It cordons the cluster, and shows each move until all have ended. A copy goes only once its replacement
is ready. Policies without placement.pick stay. The exit code is 0 once no picked policy is left, 2 if
the rest cannot move, 3 if moves are still under way, and 1 for any other error. The drain goes on
without the command, until hubward uncordon.`
	cmd.Example += "\n  hubward drain edge-1 --dry-run"
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "How long to wait for the moves. Zero means for as long as it takes.")
	command.AddHubNamespace(cmd)
	return cmd
}

// drainer shows the moves off one cluster.
type drainer struct {
	hub     fleet.Hub
	cluster string
	out     io.Writer

	// found has the policies that were seen on the cluster. A move can begin and end between two reads.
	found sets.Set[kinds.Key]

	// shown is the last line about each policy.
	shown map[kinds.Key]string
}

// forecast shows where each policy would go.
func (d *drainer) forecast(ctx context.Context, model *fleet.Model, drained *hubv1.Spoke) error {
	if _, err := model.ReadInputs(ctx, d.hub); err != nil {
		return err
	}
	picks, blocked := model.ForecastPicks(model.CatalogWith([]client.Object{drained})), 0
	for _, policy := range model.SortedPolicies() {
		switch next := policy.WithPicks(picks[policy.Key]); {
		case slices.Contains(next.Picks.Picked, d.cluster):
			blocked++
			d.show(policy.Key, "could not move: "+whyBlocked(next))
		case slices.Contains(policy.Picks.Picked, d.cluster), next.LeavingOf(d.cluster) != nil:
			d.show(policy.Key, "would move"+destination(next.LeavingOf(d.cluster)))
		}
	}
	if len(d.shown) == 0 {
		fmt.Fprintln(d.out, "No policy has picked it.")
	}
	d.showStaying(model)
	return d.errIfBlocked(blocked)
}

// follow shows each step of each move, until none can go on.
func (d *drainer) follow(ctx context.Context, timeout time.Duration) error {
	limited, cancel := watchtools.ContextWithOptionalTimeout(ctx, max(timeout, 0))
	defer cancel()
	var (
		model             *fleet.Model
		underWay, blocked int
	)
	err := wait.PollUntilContextCancel(limited, pollInterval, true, func(context.Context) (_ bool, err error) {
		if model, err = fleet.Read(ctx, d.hub, client.MatchingFields{"metadata.name": d.cluster}); err != nil {
			return false, err
		}
		if spoke := model.Catalog.Spoke(d.cluster); spoke == nil || !spoke.Spec.Drain {
			return false, fmt.Errorf("somebody has uncordoned or deleted spoke/%s", d.cluster)
		}
		d.find(model)
		underWay, blocked = d.showMoves(model)
		return underWay == 0, model.Hub.Err()
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return command.WithExitCode(fmt.Errorf("%s still under way after %s; run this again to wait longer", text.Count(underWay, "move"), timeout), exitUnfinished)
	} else if err != nil {
		return err
	}
	if d.showStaying(model); blocked == 0 {
		fmt.Fprintln(d.out, "spoke/"+d.cluster, "drained")
	}
	return d.errIfBlocked(blocked)
}

// find notes the policies that have picked the cluster, or are leaving it.
func (d *drainer) find(model *fleet.Model) {
	for _, policy := range model.SortedPolicies() {
		if slices.Contains(policy.Picks.Picked, d.cluster) || policy.LeavingOf(d.cluster) != nil {
			d.found.Insert(policy.Key)
		}
	}
}

func (d *drainer) showMoves(model *fleet.Model) (underWay, blocked int) {
	connected := placement.IsConnected(model.Catalog.Spoke(d.cluster))
	for _, policy := range model.SortedPolicies() {
		if !d.found.Has(policy.Key) {
			continue
		}
		line, state := stepOf(policy, d.cluster, connected)
		if d.show(policy.Key, line); state == moving {
			underWay++
		} else if state == stuck {
			blocked++
		}
	}
	return underWay, blocked
}

// showStaying counts what the cluster has besides picked policies.
func (d *drainer) showStaying(model *fleet.Model) {
	var staying int
	for _, policy := range model.SortedPolicies() {
		if policy.Pick() == nil && model.Observed(d.cluster, policy.Key).Exists {
			staying++
		}
	}
	if staying > 0 {
		fmt.Fprintf(d.out, "Policies without placement.pick stay on it, of which it has %d.\n", staying)
	}
}

func (d *drainer) show(key kinds.Key, line string) {
	if line != "" && line != d.shown[key] {
		d.shown[key] = line
		fmt.Fprintln(d.out, fleet.PolicyName(key), output.Line(line))
	}
}

func (d *drainer) errIfBlocked(blocked int) error {
	if blocked == 0 {
		return nil
	}
	return command.WithExitCode(fmt.Errorf("%d of the policies on spoke/%s cannot move for now; under a drain, each moves once that is mended", blocked, d.cluster), exitBlocked)
}
