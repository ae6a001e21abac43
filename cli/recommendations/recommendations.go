// Package recommendations holds the commands for right-sizing: they show what it would
// free, on a hub or on a spoke, and from either apply, undo or export its advice.
package recommendations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/savings"
)

var recommenderNames = []spokev1.RecommenderName{
	spokev1.RecommenderResource, spokev1.RecommenderReplicas, spokev1.RecommenderHPA,
	spokev1.RecommenderIdleNode, spokev1.RecommenderVolume, spokev1.RecommenderService,
}

// adviceFilter narrows the Recommendations that a command works on.
type adviceFilter struct {
	kube                        *genericclioptions.ConfigFlags
	clusters                    *remote.Flags
	rule, recommender, selector string
	atRisk, asSpoke             bool
}

// NewCommand returns `hubward recommendations`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		filter  = &adviceFilter{kube: kube}
		format  savingsFormat
		groupBy string
	)
	cmd := &cobra.Command{
		Use:     "recommendations",
		Aliases: []string{"recs"},
		Short:   "Show what right-sizing would free, and which workloads are at risk",
		Long: `Show what right-sizing would free, and which workloads are at risk.

On a hub, it adds up each cluster's advice. With --cluster or --clusters, it lists every Recommendation
of those clusters, which needs access.enabled=true in both charts. On a spoke, it lists that cluster's.`,
		Example: `  hubward recommendations --cpu-price 24 --memory-price 3
  hubward recommendations --at-risk
  hubward recommendations --clusters region=eu --group-by label:team -o csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			group, err := groupFunc(groupBy)
			if err := errors.Join(err, format.check()); err != nil {
				return err
			}
			detailed := cmd.Flags().Changed("group-by") || *kube.Namespace+filter.recommender+filter.selector != ""
			throughHub, isSummary, err := filter.route(detailed)
			if err != nil {
				return err
			}
			if isSummary {
				hub, err := command.ConnectToHub(cmd, kube)
				if err != nil {
					return err
				}
				return printFleetSavings(cmd, hub, filter, format)
			}
			s, err := filter.survey(cmd, throughHub, false)
			if err != nil {
				return err
			}
			if s.warn(cmd.ErrOrStderr()); !s.isSilent() {
				err = printClusterSavings(s, groupBy, group, format, cmd.OutOrStdout())
			}
			return s.finish(cmd, err)
		},
	}
	filter.clusters = remote.AddFlags(cmd, kube)
	filter.addAtRiskFlag(cmd)
	shared := cmd.PersistentFlags()
	shared.StringVar(&filter.rule, "rule", "", "Only this rule's, or on a hub this policy's.")
	shared.StringVar(&filter.recommender, "recommender", "", "Only this recommender's, such as Resource.")
	shared.StringVarP(&filter.selector, "selector", "l", "", "Only those with these labels, which include their targets'.")
	shared.BoolVar(&filter.asSpoke, "spoke", false, "On a hub that is also a spoke, only the cluster's own.")
	flags := cmd.Flags()
	flags.String(command.HubNamespaceFlag, names.HubNamespace, command.HubNamespaceUsage)
	flags.StringVar(&groupBy, "group-by", "namespace", "Group a full list by namespace, or by label:KEY.")
	format.output.AddFlag(cmd, output.Wide, output.CSV, "table")
	flags.Float64Var(&format.prices.Core, "cpu-price", 0, "What a core costs, in any currency and period. A price adds a column of money.")
	flags.Float64Var(&format.prices.MemoryGiB, "memory-price", 0, "What a GiB of memory costs.")
	flags.Float64Var(&format.prices.StorageGiB, "storage-price", 0, "What a GiB of storage costs.")
	flags.Float64Var(&format.prices.LoadBalancer, "load-balancer-price", 0, "What a load balancer costs.")
	cmd.AddCommand(newApply(filter), newUndo(filter), newExport(filter))
	return cmd
}

func (f *adviceFilter) addAtRiskFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.atRisk, "at-risk", false, "Only workloads that use more than they request, or were OOM-killed.")
}

// route says whether a listing asks clusters through the hub, or adds up what they have reported.
// If it does neither, it reads the context's cluster.
func (f *adviceFilter) route(detailed bool) (throughHub, isSummary bool, _ error) {
	if f.clusters.Given() && f.asSpoke {
		return false, false, errors.New("--spoke is for the context's own cluster; leave out --cluster and --clusters")
	} else if f.clusters.Given() || f.asSpoke {
		return f.clusters.Given(), false, nil
	}
	c, err := command.ConnectToCluster(f.kube)
	if err != nil {
		return false, false, err
	}
	isHub, err := serves(c, &hubv1.RecommendationPolicy{})
	if err != nil || !isHub {
		return false, false, err
	}
	// A hub that is also a spoke lists its own details, unless the question is about risks.
	isSpoke, err := serves(c, &spokev1.Recommendation{})
	return f.atRisk || detailed && !isSpoke, !f.atRisk && !detailed, err
}

// savingsFormat is how savings are printed.
type savingsFormat struct {
	output output.Format
	prices savings.Prices
}

func (f savingsFormat) check() error {
	for _, price := range []float64{f.prices.Core, f.prices.MemoryGiB, f.prices.StorageGiB, f.prices.LoadBalancer} {
		if price < 0 || price > 1e12 || math.IsNaN(price) {
			return fmt.Errorf("%v is no price: give a number from 0 to 1e12, such as 24.5", price)
		}
	}
	return nil
}

// serves reports whether the cluster has an object's kind.
func serves(c client.Client, obj client.Object) (bool, error) {
	_, err := c.IsObjectNamespaced(obj)
	if err != nil && !meta.IsNoMatchError(err) {
		return false, fmt.Errorf("reaching the cluster; choose another with --context or --kubeconfig: %w", err)
	}
	return err == nil, nil
}

func (f *adviceFilter) check() error {
	if _, err := labels.Parse(f.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if !slices.ContainsFunc(recommenderNames, f.wants) {
		return fmt.Errorf("--recommender %q is unknown: use one of %v", f.recommender, recommenderNames)
	}
	return nil
}

func (f *adviceFilter) wants(name spokev1.RecommenderName) bool {
	return f.recommender == "" || strings.EqualFold(f.recommender, string(name))
}

// list reads every namespace, unless --namespace names one.
func (f *adviceFilter) list(ctx context.Context, c client.Client) ([]*spokev1.Recommendation, error) {
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return nil, err
	}
	if isSpoke, err := serves(c, &spokev1.Recommendation{}); err != nil {
		return nil, err
	} else if !isSpoke {
		return nil, errors.New("this cluster is not a spoke, and only a spoke has each workload's Recommendations; " +
			"on a hub, choose clusters with --cluster NAME or --clusters SELECTOR, where '{}' is all, or else choose a spoke with --context")
	}
	spokeNamespace, err := kube.ChartNamespace(ctx, c, names.Spoke)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	var recs []*spokev1.Recommendation
	err = advice.Each(ctx, c, &spokev1.RecommendationList{}, func(rec *spokev1.Recommendation) error {
		if isSpokesOwn(rec, spokeNamespace) && f.wants(rec.Spec.Recommender) && (f.rule == "" || f.rule == rec.Spec.Rule) && (rec.Status.AtRisk || !f.atRisk) {
			recs = append(recs, rec)
		}
		return nil
	}, client.InNamespace(*f.kube.Namespace), client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing the Recommendations: %w", err)
	}
	return recs, nil
}

// isSpokesOwn reports whether a Recommendation has the namespace and name that the spoke
// gives it. Otherwise a copy in one team's namespace could make apply change another
// team's workload. spokeNamespace is where those for nodes are, or "" if that is not
// known.
func isSpokesOwn(rec *spokev1.Recommendation, spokeNamespace string) bool {
	return rec.Name == advice.Name(rec.Spec) && rec.Namespace == cmp.Or(rec.Spec.TargetRef.Namespace, spokeNamespace, rec.Namespace)
}
