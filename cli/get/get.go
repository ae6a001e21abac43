// Package get is `hubward get`, which is kubectl get on many clusters at once.
package get

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/hubward/hubward/cli/remote"
)

// NewCommand returns `hubward get`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		q query
		p printer
	)
	cmd := &cobra.Command{
		Use:   "get (KIND[,KIND]... [NAME]... | KIND/NAME)",
		Short: "List objects on many clusters at once, as kubectl get does on one",
		Long: `List objects on many clusters at once, as kubectl get does on one. It asks every cluster, unless you choose some.
The requests go through the hub, so both charts need access.enabled=true.

` + remote.ExitCodes,
		Example: `  hubward get pods -A --field-selector status.phase=Pending
  hubward get deployment api -n shop --clusters region=eu -o wide
  hubward get nodes -o custom-columns=NAME:.metadata.name,KERNEL:.status.nodeInfo.kernelVersion`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	chosen, flags := remote.AddFlags(cmd, kube), cmd.Flags()
	flags.StringVarP(&q.labels, "selector", "l", "", "Only objects with these labels.")
	flags.StringVar(&q.fields, "field-selector", "", "Only objects with these fields, such as status.phase=Running.")
	flags.BoolVarP(&q.allNamespaces, "all-namespaces", "A", false, "Look in every namespace.")
	flags.StringVarP(&p.format, "output", "o", "", "The output's format: "+strings.Join(formats, ", ")+".")
	flags.BoolVar(&p.noHeaders, "no-headers", false, "Leave out a table's header.")
	flags.BoolVar(&p.showLabels, "show-labels", false, "Add the objects' labels to the table.")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace)) // The flag is there.

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := cmp.Or(q.parse(args), p.parse()); err != nil {
			return err
		}
		clusters, hub, err := chosen.Connect(cmd)
		if err != nil {
			return err
		}
		q.namespace, q.asTable = hub.Own, p.wantsTables()
		return run(cmd.Context(), clusters, q, p, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

// query is what each cluster is asked.
type query struct {
	kinds, names   []string
	labels, fields string
	namespace      string
	allNamespaces  bool

	// asTable asks for the columns that the cluster gives kubectl, in place of whole objects.
	asTable bool
}

// parse refuses a mistake here, which every cluster would otherwise refuse in turn.
func (q *query) parse(args []string) error {
	if len(args) == 0 {
		return errors.New("name a kind, as in: hubward get pods -A")
	}
	kinds, name, isNamed := strings.Cut(args[0], "/")
	if q.kinds, q.names = strings.Split(kinds, ","), args[1:]; isNamed {
		q.names = append([]string{name}, q.names...)
	}
	isBad := func(word string) bool { return word == "" || len(rest.IsValidPathSegmentName(word)) > 0 }
	if slices.ContainsFunc(slices.Concat(q.kinds, q.names), isBad) {
		return fmt.Errorf("%q is neither KIND NAME... nor one KIND/NAME", strings.Join(args, " "))
	}
	if len(q.names) > 0 && q.labels+q.fields != "" {
		return errors.New("give either names or a selector")
	}
	if _, err := labels.Parse(q.labels); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if _, err := fields.ParseSelector(q.fields); err != nil {
		return fmt.Errorf("--field-selector: %w", err)
	}
	return nil
}

func run(ctx context.Context, clusters remote.Clusters, q query, p printer, out, notes io.Writer) error {
	answers, failures := remote.Ask(ctx, clusters, func(ctx context.Context, cluster string, config *rest.Config) (*found, error) {
		f, err := q.fetch(ctx, config)
		if err != nil {
			return nil, err
		}
		return f, p.prepare(cluster, q, f)
	})
	if err := p.print(out, q, answers); err != nil {
		return err
	}
	absent := noteAbsent(notes, q, answers)
	noteSilentGroups(notes, answers)
	unanswered := failures.Report(notes, len(clusters.Names))
	if absent != nil && unanswered != nil {
		return fmt.Errorf("%w, and %w", absent, unanswered)
	}
	return cmp.Or(unanswered, absent)
}

// noteSilentGroups only warns, since the groups that are often down, such as that of the metrics, are in no category.
func noteSilentGroups(notes io.Writer, answers []remote.Answer[*found]) {
	var warnings remote.Failures
	for _, answer := range answers {
		for _, warning := range answer.Value.warnings {
			warnings = append(warnings, remote.Failure{Cluster: answer.Cluster, Cause: warning})
		}
	}
	warnings.Print(notes, "Warning for")
}

// noteAbsent says which clusters lack a kind or a named object. That is an answer too, and so an
// error only if no cluster has it.
func noteAbsent(notes io.Writer, q query, answers []remote.Answer[*found]) error {
	var (
		absent     remote.Failures
		nowhere    []string
		count      = map[string]int{}
		hasObjects bool
		where      string
	)
	for _, answer := range answers {
		for _, what := range answer.Value.absent {
			if count[what]++; count[what] == len(answers) {
				nowhere = append(nowhere, what)
			}
			absent = append(absent, remote.Failure{Cluster: answer.Cluster, Cause: what})
		}
		for _, l := range answer.Value.lists {
			if hasObjects = hasObjects || len(l.objects)+len(l.rows) > 0; l.namespaced && !q.allNamespaces {
				where = " in the namespace " + q.namespace
			}
		}
	}
	absent = slices.DeleteFunc(absent, func(f remote.Failure) bool { return slices.Contains(nowhere, f.Cause) })
	absent.Print(notes, "Not on")
	switch {
	case len(nowhere) > 0:
		return fmt.Errorf("no cluster that answered has %s", strings.Join(nowhere, ", or "))
	case !hasObjects && len(answers) > 0:
		fmt.Fprintf(notes, "No resources found%s.\n", where)
	}
	return nil
}
