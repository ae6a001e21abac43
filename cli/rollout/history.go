package rollout

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/revision"
)

func newHistory(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		wanted string
		format output.Format
	)
	cmd := policyCommand(kube, "history", "List a policy's revisions, how each fared, and who decided what", func(ctx context.Context, s *subject) error {
		revisions, err := s.revisions(ctx)
		if err != nil {
			return err
		}
		if wanted == "" {
			list := s.history(revisions)
			if format.ForMachines() {
				return output.Encode(s.out, format, list)
			}
			_, err := io.WriteString(s.out, list.Text(output.StyleOf(s.out, format)))
			return err
		}
		found, err := s.find(revisions, wanted)
		if err != nil {
			return err
		}
		return output.Encode(s.out, cmp.Or(format, output.YAML), found.Content)
	})
	cmd.Flags().StringVar(&wanted, "revision", "", "Print the template and overrides of this revision, by name or number.")
	format.AddFlag(cmd)
	return cmd
}

// revisions returns the policy's revisions, oldest first.
func (s *subject) revisions(ctx context.Context) ([]revision.Stored, error) {
	revisions, err := fleet.Revisions(ctx, s.hub, s.policy)
	if err == nil && len(revisions) == 0 && s.running.Stopped() {
		err = fmt.Errorf("%s has no revision in %s, and %w", s, s.hub.Namespace, errHubNotRunning)
	} else if err == nil && len(revisions) == 0 {
		err = fmt.Errorf("%s has no revision in %s yet; if the hub runs elsewhere, name that with --%s", s, s.hub.Namespace, command.HubNamespaceFlag)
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

// history is what `hubward rollout history` prints.
type history struct {
	Hub       liveness.Status `json:"hub"`
	Revisions []pastRevision  `json:"revisions"`
}

type pastRevision struct {
	Number    int64         `json:"number"`
	Name      string        `json:"name"`
	CreatedAt metav1.Time   `json:"createdAt"`
	Outcome   string        `json:"outcome"`
	Stable    bool          `json:"stable,omitempty"`
	Failure   hubv1.Problem `json:"failure,omitzero"`

	// Rollback says what a rollback that has not ended waits for.
	Rollback string `json:"rollback,omitempty"`

	// NewContent names the Secrets and ConfigMaps that differ from the revision before.
	NewContent []string `json:"newContent,omitempty"`

	Decisions []decision `json:"decisions,omitempty"`
}

// decision is who did what to a revision, and when.
type decision struct {
	Action string      `json:"action"`
	User   string      `json:"user,omitempty"`
	At     metav1.Time `json:"at"`
}

var actions = map[string]string{
	hubv1.UndoAnnotation: "undid", hubv1.RetryAnnotation: "retried", revision.Returned: "returned after its deletion",
	hubv1.ConfirmWithdrawalAnnotation: "confirmed a withdrawal", hubv1.ConfirmRelabelAnnotation: "confirmed new labels",
}

func decisionsOf(r revision.Stored) (decisions []decision) {
	for _, d := range r.Decisions {
		_, stage, _ := strings.Cut(d.Value, "/")
		decisions = append(decisions, decision{Action: cmp.Or(actions[d.Annotation], "approved stage "+stage), User: d.User, At: d.At})
	}
	return decisions
}

func (s *subject) history(revisions []revision.Stored) history {
	h := history{Hub: s.running}
	stable, cursor := revision.HistoryOf(revisions).Stable(), s.policy.GetPolicyStatus().Rollout
	latest := revisions[len(revisions)-1]
	for i, r := range revisions {
		past := pastRevision{Number: r.Number, Name: r.Name, CreatedAt: r.Object.CreationTimestamp, Outcome: string(r.Outcome), Stable: r.Name == stable, Failure: r.Failure}
		past.NewContent, past.Decisions = r.Snapshots.ChangedSince(revisions[max(i-1, 0)].Snapshots), decisionsOf(r)
		switch rollingBack := r.Outcome == hubv1.RolloutRollingBack; {
		case rollingBack && latest.Outcome == hubv1.RolloutRollingBack:
			if cursor != nil && cursor.ID == latest.ID() && cursor.Phase.RollsBack() && cursor.Phase != hubv1.RolloutRolledBack {
				past.Outcome, past.Rollback = string(cursor.Phase), s.phaseMessage()
			}
		case rollingBack, r.Outcome == "" && r.Name != latest.Name:
			past.Outcome = "Superseded"
		case r.Outcome == "":
			past.Outcome = string(hubv1.RolloutProgressing)
		}
		h.Revisions = append(h.Revisions, past)
	}
	return h
}

func (h history) Text(style output.Style) string {
	t := output.Table{Header: "NUMBER\tREVISION\tAGE\tOUTCOME\tCAUSE"}
	changes := output.Table{Header: "REVISION\tTIME\tBY\tEVENT"}
	for _, r := range h.Revisions {
		outcome, cause := r.Outcome, r.Failure.Message
		if r.Stable {
			outcome += " (stable)"
		}
		if where := path.Join(r.Failure.Cluster, r.Failure.Node); where != "" {
			cause = where + ": " + cause
		}
		cause = cmp.Or(r.Rollback, cause)
		t.Add(strconv.FormatInt(r.Number, 10), r.Name, duration.HumanDuration(time.Since(r.CreatedAt.Time)), outcome, cause)
		if len(r.NewContent) > 0 {
			changes.Add(r.Name, r.CreatedAt.UTC().Format(time.RFC3339), "", "new content of "+strings.Join(r.NewContent, ", "))
		}
		for _, d := range r.Decisions {
			changes.Add(r.Name, d.At.UTC().Format(time.RFC3339), d.User, d.Action)
		}
	}
	return output.Sections(t.Text(style), changes.Text(style))
}
