package recommendations

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/advice"
)

// survey is the Recommendations that a command works on. They are those of the context's cluster,
// whose name is "" here, or those of some clusters behind a hub.
type survey struct {
	recs       []*spokev1.Recommendation
	clusterOf  map[*spokev1.Recommendation]string
	onlyAtRisk bool

	// local is the client of the context's cluster. If it is nil, the rest are set.
	local    client.Client
	clusters remote.Clusters
	failures remote.Failures

	// warnings say why advice may be missing or old.
	warnings remote.Failures

	// unlisted names, for each cluster, the kinds in which adoptions could not be looked for.
	unlisted remote.Failures
}

// survey reads the Recommendations that the filter matches. recorded adds the adoptions whose
// Recommendations are gone.
func (f *adviceFilter) survey(cmd *cobra.Command, throughHub, recorded bool) (*survey, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	if throughHub {
		clusters, _, err := f.clusters.Connect(cmd)
		if err != nil {
			return nil, err
		}
		return f.ask(cmd.Context(), clusters, recorded), nil
	}
	c, err := command.ConnectToCluster(f.kube)
	if err != nil {
		return nil, err
	}
	read, err := f.read(cmd.Context(), c, recorded)
	s := &survey{local: c, onlyAtRisk: f.atRisk, clusterOf: map[*spokev1.Recommendation]string{}}
	s.add("", read)
	return s, err
}

// surveyChosen is survey for a command that acts on advice, and so never chooses clusters itself.
func (f *adviceFilter) surveyChosen(cmd *cobra.Command, recorded bool) (*survey, error) {
	if f.atRisk || f.asSpoke {
		// On a hub that is also a spoke, the user has seen the fleet's workloads at risk, and not the hub's own.
		if throughHub, _, err := f.route(true); err != nil {
			return nil, err
		} else if throughHub && !f.clusters.Given() {
			return nil, errors.New("on a hub, --at-risk needs --cluster NAME or --clusters SELECTOR, where '{}' is all, or --spoke for the hub's own cluster")
		}
	}
	return f.survey(cmd, f.clusters.Given(), recorded)
}

func (f *adviceFilter) ask(ctx context.Context, clusters remote.Clusters, recorded bool) *survey {
	answers, failures := remote.Ask(ctx, clusters, func(ctx context.Context, _ string, config *rest.Config) (clusterAdvice, error) {
		c, err := command.NewClient(config)
		if err != nil {
			return clusterAdvice{}, err
		}
		return f.read(ctx, c, recorded)
	})
	s := &survey{clusters: clusters, failures: failures, onlyAtRisk: f.atRisk, clusterOf: map[*spokev1.Recommendation]string{}}
	for _, answer := range answers {
		s.add(answer.Cluster, answer.Value)
	}
	return s
}

type clusterAdvice struct {
	recs               []*spokev1.Recommendation
	warnings, unlisted []string
}

func (f *adviceFilter) read(ctx context.Context, c client.Client, recorded bool) (read clusterAdvice, err error) {
	if read.recs, err = f.list(ctx, c); err != nil {
		return read, err
	}
	if read.warnings = unreadyRules(ctx, c, f.rule); recorded {
		read.recs, read.unlisted, err = f.withRecorded(ctx, c, read.recs)
	}
	return read, err
}

func (s *survey) add(cluster string, read clusterAdvice) {
	s.recs = append(s.recs, read.recs...)
	for _, rec := range read.recs {
		s.clusterOf[rec] = cluster
	}
	for _, warning := range read.warnings {
		s.warnings = append(s.warnings, remote.Failure{Cluster: cluster, Cause: warning})
	}
	if len(read.unlisted) > 0 {
		s.unlisted = append(s.unlisted, remote.Failure{Cluster: cluster, Cause: strings.Join(read.unlisted, ", ")})
	}
}

func (s *survey) warn(out io.Writer) {
	if s.local == nil {
		s.warnings.Print(out, "Warning for")
		return
	}
	for _, warning := range s.warnings {
		fmt.Fprintln(out, "Warning:", output.Line(warning.Cause))
	}
}

// narrow keeps the Recommendations that the arguments name, if there are any, and of those the
// ones that choose picks on each cluster. A name need not be on every cluster.
func (s *survey) narrow(args []string, choose func([]*spokev1.Recommendation) []*spokev1.Recommendation) (err error) {
	if len(args) > 0 {
		if s.recs, err = namedAdvice(s.recs, args); err != nil {
			return err
		}
	}
	var chosen []*spokev1.Recommendation
	for _, recs := range s.byCluster() {
		chosen = append(chosen, choose(recs)...)
	}
	s.recs = chosen
	return nil
}

// hasAll reports whether a cluster has a Recommendation for each of the arguments.
func (s *survey) hasAll(cluster string, args []string) bool {
	_, err := namedAdvice(slices.DeleteFunc(slices.Clone(s.recs), func(rec *spokev1.Recommendation) bool { return s.clusterOf[rec] != cluster }), args)
	return err == nil
}

func (s *survey) byCluster() [][]*spokev1.Recommendation {
	return output.GroupBy(s.recs, func(rec *spokev1.Recommendation) string { return s.clusterOf[rec] })
}

// each calls act for every cluster that has some of the Recommendations, for several at once.
// The timeout is for each request here, so that it cuts no long series of changes short.
func (s *survey) each(ctx context.Context, act func(ctx context.Context, cluster string, c client.Client, recs []*spokev1.Recommendation) error) error {
	if s.local != nil {
		return act(ctx, "", s.local, s.recs)
	}
	clusters, own := s.clusters, map[string][]*spokev1.Recommendation{}
	clusters.Hub, clusters.Names = rest.CopyConfig(clusters.Hub), nil
	clusters.Hub.Timeout, clusters.Timeout = clusters.Timeout, 0
	for _, recs := range s.byCluster() {
		name := s.clusterOf[recs[0]]
		clusters.Names, own[name] = append(clusters.Names, name), recs
	}
	_, failures := remote.Ask(ctx, clusters, func(ctx context.Context, cluster string, config *rest.Config) (struct{}, error) {
		c, err := command.NewClient(config)
		if err == nil {
			err = act(ctx, cluster, c, own[cluster])
		}
		return struct{}{}, err
	})
	s.failures = slices.Concat(s.failures, failures)
	return nil
}

// finish names the clusters that did not answer. The command's own error decides the exit code.
func (s *survey) finish(cmd *cobra.Command, err error) error {
	unanswered := s.failures.Report(cmd.ErrOrStderr(), len(s.clusters.Names))
	if err != nil && unanswered != nil {
		return errors.New(err.Error() + ", and " + unanswered.Error())
	}
	return errors.Join(err, unanswered)
}

// isSilent reports whether no cluster has answered, so that an empty result means nothing.
func (s *survey) isSilent() bool { return s.local == nil && len(s.failures) == len(s.clusters.Names) }

// describe names a Recommendation's workload, and its cluster unless that is the context's.
func describe(cluster string, rec *spokev1.Recommendation) string {
	if cluster == "" {
		return advice.Describe(rec.Spec.TargetRef)
	}
	return cluster + ": " + advice.Describe(rec.Spec.TargetRef)
}
