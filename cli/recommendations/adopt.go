package recommendations

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/text"
)

// adviceChange is what apply and undo share.
type adviceChange struct {
	*adviceFilter
	all, dryRun, yes bool

	// choose picks the Recommendations to act on, among those that were asked for.
	choose func([]*spokev1.Recommendation) []*spokev1.Recommendation
	act    func(context.Context, client.Client, *advice.Live, *spokev1.Recommendation) (*advice.Record, error)

	// recorded also includes the adoptions whose Recommendations are gone.
	recorded bool

	// none is what to say if choose picks none.
	none string
}

func newApply(filter *adviceFilter) *cobra.Command {
	var (
		force   bool
		maxStep uint
	)
	change := &adviceChange{adviceFilter: filter, choose: leadingAdvice, none: "there is no change to apply; removing a node, volume or Service is left to you"}
	change.act = func(ctx context.Context, c client.Client, live *advice.Live, rec *spokev1.Recommendation) (_ *advice.Record, err error) {
		var hpa *advice.Autoscaler
		manager := live.Manager(rec.Spec.Recommender)
		if rec.Spec.Recommender == spokev1.RecommenderHPA {
			if hpa, err = advice.FindAutoscaler(ctx, c, live.Ref); err != nil {
				return nil, err
			} else if hpa != nil {
				manager = advice.AutoscalerManager(hpa)
			}
		}
		switch {
		case manager != "" && !force:
			return nil, fmt.Errorf("%s manages it, and would revert the change or fail on it; use `hubward recommendations export`, or --force", manager)
		case live.Ref.Kind == "StatefulSet" && rec.Spec.Recommender != spokev1.RecommenderResource && !force:
			return nil, errors.New("a StatefulSet's replicas may hold data or a quorum; check that they do not, and use --force")
		case rec.Spec.Recommender == spokev1.RecommenderHPA:
			return live.AdoptAutoscaler(ctx, rec, hpa)
		}
		return live.Adopt(ctx, rec, float64(maxStep)/100, "")
	}
	cmd := change.command("apply", "Change workloads as advised, and remember what they had")
	filter.addAtRiskFlag(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "Also change what Helm, a bundle or another tool manages, and a StatefulSet's replicas.")
	cmd.Flags().UintVar(&maxStep, "max-step", 0, "Change no request, limit or number of replicas by more than this percentage.")
	return cmd
}

func newUndo(filter *adviceFilter) *cobra.Command {
	const why = "undone by hand"
	change := &adviceChange{adviceFilter: filter, none: advice.ErrNothingToUndo.Error(), recorded: true}
	change.choose = func(recs []*spokev1.Recommendation) []*spokev1.Recommendation {
		return slices.DeleteFunc(recs, func(rec *spokev1.Recommendation) bool { return !isOnWorkload(rec) })
	}
	change.act = func(ctx context.Context, c client.Client, live *advice.Live, rec *spokev1.Recommendation) (*advice.Record, error) {
		if rec.Spec.Recommender != spokev1.RecommenderHPA {
			return live.Undo(ctx, rec.Spec.Recommender, why)
		}
		hpa, err := advice.FindAutoscaler(ctx, c, live.Ref)
		if err != nil {
			return nil, err
		}
		return live.UndoAutoscaler(ctx, hpa, why)
	}
	return change.command("undo", "Put back what workloads had before advice was last adopted")
}

func (a *adviceChange) command(verb, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   verb + " (NAME | KIND/NAME)... | --selector LABELS | --all",
		Short: short,
		Long: short + ".\nNAME is a Recommendation's, and KIND/NAME a workload's. Without --namespace, every namespace is searched.\n\n" +
			"On a hub, choose clusters with --cluster or --clusters. It asks before it changes more than one.\n" + remote.ExitCodes,
		Example: fmt.Sprintf("  hubward recommendations %s deployment/api -n shop\n  hubward recommendations %[1]s --all --clusters region=eu --dry-run", verb),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.all == (len(args) > 0) && (a.all || a.selector == "" && !a.atRisk) {
				return errors.New("either name workloads, as in deployment/api, or give --selector or --all")
			}
			return a.run(cmd, args)
		},
	}
	cmd.Flags().BoolVar(&a.all, "all", false, "Every workload, in every namespace unless --namespace names one.")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "Have the API server check each change, and make none.")
	cmd.Flags().BoolVar(&a.yes, "yes", false, "Change several clusters without asking.")
	return cmd
}

func (a *adviceChange) run(cmd *cobra.Command, args []string) error {
	s, err := a.surveyChosen(cmd, a.recorded)
	if err != nil {
		return err
	}
	return s.finish(cmd, a.change(cmd, s, args))
}

func (a *adviceChange) change(cmd *cobra.Command, s *survey, args []string) error {
	if s.isSilent() {
		return nil
	}
	if err := s.narrow(args, a.choose); err != nil {
		return errors.Join(err, s.unsearchedError())
	}
	if len(args) > 0 {
		s.unlisted = slices.DeleteFunc(s.unlisted, func(f remote.Failure) bool { return s.hasAll(f.Cluster, args) })
	}
	if len(s.byCluster()) > 1 && !a.dryRun && !a.yes && !confirm(cmd, s) {
		return errors.New("nothing was changed; --yes changes several clusters without asking")
	}
	log := &journal{out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr()}
	err := s.each(cmd.Context(), func(ctx context.Context, cluster string, c client.Client, recs []*spokev1.Recommendation) error {
		return a.actOn(ctx, cluster, c, recs, log)
	})
	switch {
	case err != nil:
	case log.failed > 0:
		err = fmt.Errorf("%s could not be changed", text.Count(log.failed, "workload"))
	case log.done > 0, len(s.failures) > 0, len(s.unlisted) > 0:
	case len(args) > 0:
		err = errors.New(a.none)
	default:
		fmt.Fprintln(cmd.OutOrStdout(), "Nothing changed: "+a.none+".")
	}
	return errors.Join(err, s.unsearchedError())
}

// confirm shows how far a change reaches, since no rollout stages it.
func confirm(cmd *cobra.Command, s *survey) bool {
	const named = 3
	table, clusters := output.Table{Header: "CLUSTER\tWORKLOADS"}, s.byCluster()
	for _, recs := range clusters {
		workloads := sets.New[string]()
		for _, rec := range recs {
			workloads.Insert(advice.Describe(rec.Spec.TargetRef))
		}
		table.Add(s.clusterOf[recs[0]], text.Some(sets.List(workloads), named))
	}
	fmt.Fprint(cmd.ErrOrStderr(), table.Text(output.Style{}))
	return command.Ask(cmd, fmt.Sprintf("%s on %d clusters at once? --dry-run shows each change.", strings.ToUpper(cmd.Name()[:1])+cmd.Name()[1:], len(clusters)))
}

// actOn changes one cluster's workloads, and continues after one that it cannot change. It stops
// when the cluster no longer answers.
func (a *adviceChange) actOn(ctx context.Context, cluster string, c client.Client, recs []*spokev1.Recommendation, log *journal) error {
	suffix := ""
	if a.dryRun {
		c, suffix = client.NewDryRunClient(c), " (dry run)"
	}
	// Several rules may advise on one workload, which has one record for them all.
	done := map[spokev1.RecommendationSpec]*advice.Record{}
	for _, rec := range recs {
		key := spokev1.RecommendationSpec{TargetRef: rec.Spec.TargetRef, Recommender: rec.Spec.Recommender}
		record := done[key]
		if record != nil {
			_ = advice.Report(ctx, c, client.ObjectKeyFromObject(rec), record.AdoptionStatus)
			continue
		}
		err := advice.WithLive(ctx, c, rec.Spec.TargetRef, func(live *advice.Live) (err error) {
			record, err = a.act(ctx, c, live, rec)
			return err
		})
		switch {
		case errors.Is(err, advice.ErrNothingToUndo):
		case isLost(err):
			return fmt.Errorf("it stopped answering, so the %s may or may not be changed, and those after it are not: %w", advice.Describe(rec.Spec.TargetRef), err)
		case err != nil:
			log.fail(describe(cluster, rec) + ": " + err.Error())
		default:
			done[key] = record
			log.succeed(describe(cluster, rec)+": "+record.Message, suffix)
			// If the user may not write Recommendations, the rule's next run records the adoption.
			_ = advice.Report(ctx, c, client.ObjectKeyFromObject(rec), record.AdoptionStatus)
		}
	}
	return nil
}

// isLost reports whether an error is about the way to a cluster, and not about one workload.
func isLost(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		// The hub answers with Bad Gateway if the link breaks during a request.
		return status.Status().Code == http.StatusBadGateway || status.Status().Code == http.StatusServiceUnavailable
	}
	_, failed := errors.AsType[*url.Error](err)
	return failed || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.ErrUnexpectedEOF)
}

func namedAdvice(recs []*spokev1.Recommendation, args []string) ([]*spokev1.Recommendation, error) {
	var found []*spokev1.Recommendation
	for _, arg := range args {
		kind, name, isWorkload := strings.Cut(arg, "/")
		named := slices.DeleteFunc(slices.Clone(recs), func(rec *spokev1.Recommendation) bool {
			return rec.Name != arg && (!strings.EqualFold(kind, rec.Spec.TargetRef.Kind) || name != rec.Spec.TargetRef.Name)
		})
		slices.SortStableFunc(named, func(a, b *spokev1.Recommendation) int { return strings.Compare(a.Namespace, b.Namespace) })
		switch {
		case len(named) == 0 && isWorkload:
			return nil, fmt.Errorf("there is no Recommendation for %s; check --namespace and the other filters, and see: hubward recommendations", arg)
		case len(named) == 0:
			return nil, fmt.Errorf("there is no Recommendation named %q; name a workload with its kind, as in deployment/api", arg)
		case named[0].Namespace != named[len(named)-1].Namespace:
			return nil, fmt.Errorf("%q is in both %s and %s; choose with --namespace", arg, named[0].Namespace, named[len(named)-1].Namespace)
		}
		found = append(found, named...)
	}
	return found, nil
}

func isOnWorkload(rec *spokev1.Recommendation) bool {
	return slices.Contains(advice.Adoptable, rec.Spec.Recommender) || rec.Spec.Recommender == spokev1.RecommenderHPA
}

// leadingAdvice returns, for each workload that should change, the one
// Recommendation that the totals count.
func leadingAdvice(recs []*spokev1.Recommendation) []*spokev1.Recommendation {
	var leading []*spokev1.Recommendation
	places := map[spokev1.TargetReference]int{}
	for _, rec := range recs {
		switch i, found := places[rec.Spec.TargetRef]; {
		case !isOnWorkload(rec) || !savings.Changes(rec.Status.Action):
		case !found:
			places[rec.Spec.TargetRef], leading = len(leading), append(leading, rec)
		case savings.Precedence(savings.EntryOf(rec), savings.EntryOf(leading[i])) < 0:
			leading[i] = rec
		}
	}
	return leading
}
