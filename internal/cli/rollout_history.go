package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/hub/revision"
)

func newHistory(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var wanted string
	cmd := policyCommand(kube, "history", "List a policy's revisions, and how each fared", func(ctx context.Context, s *subject) error {
		revisions, err := s.revisions(ctx)
		if err != nil {
			return err
		}
		if wanted == "" {
			_, err := io.WriteString(s.out, historyTable(revisions).String())
			return err
		}
		found, err := s.find(revisions, wanted)
		if err != nil {
			return err
		}
		content, err := yaml.Marshal(found.Content)
		if err == nil {
			_, err = s.out.Write(content)
		}
		return err
	})
	cmd.Flags().StringVar(&wanted, "revision", "", "Print the template and overrides of this revision, by name or number.")
	return cmd
}

// revisions returns the policy's, oldest first.
func (s *subject) revisions(ctx context.Context) ([]revision.Stored, error) {
	revisions, err := revision.List(ctx, s.hub, s.hubNamespace, s.kind.Key(s.policy))
	if err == nil && len(revisions) == 0 {
		err = fmt.Errorf("%s has no revision in %s yet; if the hub runs elsewhere, name that with --%s", s, s.hubNamespace, hubNamespaceFlag)
	}
	slices.SortFunc(revisions, func(a, b revision.Stored) int { return cmp.Compare(a.Number, b.Number) })
	return revisions, err
}

func (s *subject) find(revisions []revision.Stored, wanted string) (revision.Stored, error) {
	for _, r := range revisions {
		if r.Name == wanted || strconv.FormatInt(r.Number, 10) == wanted {
			return r, nil
		}
	}
	return revision.Stored{}, fmt.Errorf("%s has no revision %q; hubward rollout history lists them", s, wanted)
}

func historyTable(revisions []revision.Stored) table {
	t, stable := table{header: "NUMBER\tREVISION\tAGE\tOUTCOME\tCAUSE"}, revision.HistoryOf(revisions).Stable()
	for i, r := range revisions {
		outcome, cause := string(r.Outcome), r.Failure.Message
		switch {
		case r.Name == stable:
			outcome += " (stable)"
		case outcome == "" && i == len(revisions)-1:
			outcome = "Progressing"
		case outcome == "":
			outcome = "Superseded"
		}
		if where := path.Join(r.Failure.Cluster, r.Failure.Node); where != "" {
			cause = where + ": " + cause
		}
		t.add(strconv.FormatInt(r.Number, 10), r.Name, duration.HumanDuration(time.Since(r.Object.CreationTimestamp.Time)), outcome, cause)
	}
	return t
}
