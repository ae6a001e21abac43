// Package leave holds the commands that take Hubward off a cluster: leave takes the
// cluster out of its fleet, and cleanup removes what an uninstalled chart has left.
package leave

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/names"
)

type options struct {
	keep, restore, includeOwn bool
	dryRun, yes               bool
	noNotice                  bool
	timeout                   time.Duration
	hubFlags                  *command.HubFlags
}

// departure is one run of `hubward leave`.
type departure struct {
	options

	cluster   client.WithWatch
	namespace string

	// helmFlags point Helm at the cluster that this command's flags name, and
	// hubKubectlFlags point kubectl at the hub.
	helmFlags, hubKubectlFlags string

	// hub is nil unless the flags name it.
	hub *fleet.Hub

	out, notes io.Writer
}

// NewCommand returns `hubward leave`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var opts options
	cmd := &cobra.Command{
		Use:   "leave (--keep | --restore)",
		Short: "Take a cluster out of its fleet, and keep or undo what the hub gave it",
		Long: `Take a cluster out of its fleet. Run it against that cluster, not the hub, while its spoke still runs.

It ends the cluster's contracts, and has the spoke destroy its key and stand alone. --keep leaves all else as it is.
--restore deletes what the hub delivered, and waits until every node has undone it. Bundles stay in either case, and
so do their workloads. If the hub is named, the cluster's Spoke is deleted there, and a command that restores its
labels is printed. If buyers are owed notice, it only gives that, and says when to run it again.
An interrupted run can be repeated. Afterwards the spoke chart may be uninstalled.`,
		Example: "  hubward leave --context edge-1 --restore --hub-context hub\n  hubward leave --context edge-1 --keep",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := opts.validate(); err != nil {
				return err
			}
			d := &departure{options: opts, namespace: cmp.Or(*kube.Namespace, names.SpokeNamespace), out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr()}
			d.helmFlags = clusterFlags(kube, "--kube-context")
			if err := d.connect(cmd, kube); err != nil {
				return err
			}
			plan, err := d.readPlan(cmd.Context())
			if err != nil {
				return err
			}
			for _, warning := range plan.warnings {
				fmt.Fprintln(d.notes, warning)
			}
			fmt.Fprint(d.out, d.describe(plan).Text(output.StyleOf(d.out, "")))
			d.printLabels(plan)
			if opts.dryRun {
				return nil
			}
			if !opts.yes && !command.Confirm(cmd, "Go ahead?") {
				return errors.New("the cluster has not left")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), opts.timeout)
			defer cancel()
			return d.run(ctx, plan)
		},
	}
	var nodeKinds []string
	for _, kind := range inspect.NodeKinds() {
		nodeKinds = append(nodeKinds, kind.Name+"s")
	}
	opts.hubFlags = command.AddHubFlags(cmd, kube)
	flags := cmd.Flags()
	flags.BoolVar(&opts.keep, "keep", false, "Keep what the hub delivered, and the nodes as they are.")
	flags.BoolVar(&opts.restore, "restore", false, "Delete what the hub delivered, except bundles, and restore the nodes.")
	flags.BoolVar(&opts.includeOwn, "include-own", false, "With --restore, also delete the "+strings.Join(nodeKinds, " and ")+" that were made on the cluster.")
	flags.BoolVar(&opts.noNotice, "no-notice", false, "Delete lent namespaces now, without giving their buyers notice.")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "Only list what would be done.")
	flags.BoolVarP(&opts.yes, "yes", "y", false, "Leave without asking.")
	flags.DurationVar(&opts.timeout, "timeout", 10*time.Minute, "How long to wait in all.")
	return cmd
}

func (o options) validate() error {
	switch {
	case o.keep == o.restore:
		return errors.New("pass either --keep, to keep what the hub delivered, or --restore, to delete it and restore the nodes")
	case o.includeOwn && o.keep:
		return errors.New("--include-own goes with --restore: --keep deletes no config")
	case o.timeout <= 0:
		return errors.New("--timeout must be positive, such as 10m")
	}
	return nil
}

func (d *departure) connect(cmd *cobra.Command, kube *genericclioptions.ConfigFlags) (err error) {
	if d.cluster, err = command.ConnectToCluster(kube); err == nil && d.hubFlags.Given() {
		d.hub, d.hubKubectlFlags = &fleet.Hub{}, clusterFlags(d.hubFlags.ConfigFlags(), "--context")
		*d.hub, err = d.hubFlags.Connect(cmd)
	}
	return err
}

func (d *departure) run(ctx context.Context, plan *leavePlan) error {
	// Contracts end first, while the link is up, so that the other parties hear of it.
	if err := d.giveNotice(ctx, plan.contracts); err != nil {
		return err
	}
	if err := d.remove(ctx, plan.contracts); err != nil {
		return err
	}
	if plan.joined || plan.dials {
		if err := d.disconnect(ctx); err != nil {
			return err
		}
	}
	if plan.joined {
		fmt.Fprintln(d.out, "key destroyed")
	}
	// The Spoke is deleted only now. Otherwise a cluster with a reusable token would enrol
	// again.
	hubErr := d.deleteSpoke(ctx, plan)

	// The hub may have sent more in the meantime.
	latest := &leavePlan{}
	if err := d.readObjects(ctx, latest); err != nil {
		return errors.Join(hubErr, err)
	}
	err := d.remove(ctx, latest.contracts)
	if err == nil && d.restore {
		err = d.restoreNodes(ctx, latest)
	}
	if err == nil {
		d.printNextSteps(plan)
	}
	return errors.Join(hubErr, err)
}

// printLabels prints the labels that go with the cluster's Spoke. It runs before anything
// is deleted, since a run that is interrupted and repeated could not read them again.
func (d *departure) printLabels(plan *leavePlan) {
	if plan.spoke == nil || len(plan.spoke.Labels) == 0 {
		return
	}
	words := []string{"kubectl", "label", "spoke", plan.spoke.Name}
	for _, key := range slices.Sorted(maps.Keys(plan.spoke.Labels)) {
		words = append(words, output.ShellWord(key+"="+plan.spoke.Labels[key]))
	}
	fmt.Fprintf(d.out, "\nThe Spoke's labels decide what the cluster gets, and are deleted with it. If the cluster joins again, restore them with:\n  %s --overwrite%s\n\n",
		strings.Join(words, " "), d.hubKubectlFlags)
}

func (d *departure) printNextSteps(plan *leavePlan) {
	fmt.Fprintln(d.notes, "\nThe cluster stands alone.")
	if slices.ContainsFunc(plan.kept, isBundle) {
		fmt.Fprintln(d.notes, "Its bundles stay, and so do their workloads. To remove one with its workloads, delete it with kubectl while the spoke still runs.")
	}
	if d.hub == nil && plan.name != "" {
		name := output.ShellWord(output.Line(plan.name))
		fmt.Fprintf(d.notes, "Its hub counts it as offline until you run there: kubectl delete spoke %s\n", name)
		fmt.Fprintf(d.notes, "That deletes its labels too. If it may join again, note them first: kubectl get spoke %s --show-labels\n", name)
	}
	if plan.hosted {
		fmt.Fprintln(d.notes, "Another cluster's spoke still serves it. To end that, delete its kubeconfig Secret there.")
	}
	if plan.hostedClusters > 0 {
		fmt.Fprintf(d.notes, "Its spoke serves other clusters (%d), which have not left. Without it they have no spoke.\n", plan.hostedClusters)
	}
	fmt.Fprintf(d.notes, "To remove the spoke: helm uninstall %s --namespace %s%s\n", output.ShellWord(output.Line(plan.release)), d.namespace, d.helmFlags)
}

// clusterFlags spells the choice of a cluster for a printed command. Without it, the
// pasted command would act on the current context.
func clusterFlags(kube *genericclioptions.ConfigFlags, contextFlag string) (flags string) {
	if *kube.KubeConfig != "" {
		flags += " --kubeconfig " + output.ShellWord(*kube.KubeConfig)
	}
	if *kube.Context != "" {
		flags += " " + contextFlag + " " + output.ShellWord(*kube.Context)
	}
	return flags
}
