package join

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
)

// tokenPrefix lets secret scanners recognise a token.
const tokenPrefix = "hubward_"

type tokenOptions struct {
	labels  []string
	ttl     time.Duration
	replace bool
	address string
	chart   string
	output  output.Format
}

// invitation is everything that a cluster needs to join.
type invitation struct {
	Name  string `json:"name"`
	Token string `json:"token"`
	settings.Hub
	ExpiresAt metav1.Time `json:"expiresAt"`
}

// NewTokenCommand returns `hubward token`.
func NewTokenCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := command.NewParent("token", "Let clusters join that you cannot reach yourself")
	cmd.AddCommand(newTokenCreate(kube))
	return cmd
}

func newTokenCreate(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var opts tokenOptions
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Make a single-use token, and print the command that joins a cluster with it",
		Example: "  hubward token create edge-1 --label region=eu --label tier=canary",
		Args:    cobra.MatchAll(needsName, cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			token, err := opts.joinToken(args[0])
			if err != nil {
				return err
			}
			hub, err := command.ConnectToHub(cmd, kube)
			if err != nil {
				return err
			}
			invite, err := opts.invite(cmd.Context(), hub, cmp.Or(*kube.Namespace, names.HubNamespace), token)
			if err != nil {
				return err
			}
			return opts.print(cmd.OutOrStdout(), cmd.ErrOrStderr(), invite)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&opts.labels, "label", nil, "A label for the cluster's Spoke, as key=value. May be repeated.")
	flags.DurationVar(&opts.ttl, "ttl", time.Hour, "How long the token is valid.")
	flags.BoolVar(&opts.replace, "replace", false, "Let a rebuilt cluster take over the name of a disconnected Spoke.")
	flags.StringVar(&opts.address, "address", "", "The gateway's host:port as the cluster reaches it. By default, what the hub chart says.")
	flags.StringVar(&opts.chart, "chart", "./charts/spoke", "The spoke chart, for the printed command.")
	opts.output.AddFlag(cmd)
	return cmd
}

func needsName(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name the cluster that is to join, as in: hubward token create edge-1")
	}
	return nil
}

// joinToken checks the arguments, and returns a JoinToken that lacks its secret.
func (o tokenOptions) joinToken(name string) (*hubv1.JoinToken, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%q cannot name a cluster: use at most 253 lower-case letters, digits, '-' and '.'", name)
	}
	if o.ttl <= 0 {
		return nil, errors.New("--ttl must be positive, such as 1h")
	}
	token := &hubv1.JoinToken{
		ObjectMeta: metav1.ObjectMeta{Name: names.Child(name, rand.Text()[:4])},
		Spec: hubv1.JoinTokenSpec{
			Names: []string{name}, MaxUses: 1, Replace: o.replace,
			ExpiresAt: metav1.NewTime(time.Now().Add(o.ttl)), Labels: map[string]hubv1.LabelValue{},
		},
	}
	for _, label := range o.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok {
			return nil, fmt.Errorf("--label %q must be key=value", label)
		}
		if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(problems) > 0 {
			return nil, fmt.Errorf("--label %q: %s", label, problems[0])
		}
		token.Spec.Labels[key] = hubv1.LabelValue(value)
	}
	return token, nil
}

// invite gives the token a secret, and stores it on the hub.
func (o tokenOptions) invite(ctx context.Context, hub client.Client, namespace string, token *hubv1.JoinToken) (invitation, error) {
	name := token.Spec.Names[0]
	spoke := &hubv1.Spoke{}
	if err := hub.Get(ctx, client.ObjectKey{Name: name}, spoke); client.IgnoreNotFound(err) != nil {
		return invitation{}, fmt.Errorf("reading the Spoke %s: %w", name, err)
	}
	if spoke.Spec.Revoked {
		return invitation{}, fmt.Errorf("the Spoke %s is revoked; delete it first, which retires its key, or choose another name", name)
	}
	if spoke.Annotations[hubv1.KeyAnnotation] != "" && !o.replace {
		return invitation{}, fmt.Errorf("the Spoke %s has enrolled already; choose another name, or pass --replace if the cluster was rebuilt", name)
	}
	gateway, err := awaitGateway(ctx, hub, namespace, o.address)
	if err != nil {
		return invitation{}, err
	}
	secret := tokenPrefix + rand.Text()
	token.Spec.SecretSHA256 = wire.TokenHash(secret)
	if err := hub.Create(ctx, token); err != nil {
		return invitation{}, fmt.Errorf("making the JoinToken: %w", err)
	}
	return invitation{Name: name, Token: secret, Hub: gateway, ExpiresAt: token.Spec.ExpiresAt}, nil
}

// print writes only the Helm command, or the JSON or YAML, to standard output, so that it
// can be piped.
func (o tokenOptions) print(out, notes io.Writer, invite invitation) error {
	if o.output.ForMachines() {
		return output.Encode(out, o.output, invite)
	}
	fmt.Fprintf(notes, "This token works once, until %s. Run this against the cluster %s.\n"+
		"If it has the chart already, put \"helm upgrade --reuse-values\" in place of \"helm install\".\n"+
		"For images in a registry of your own, set image.repository and nodeAgent.image.repository too.\n\n",
		invite.ExpiresAt.UTC().Format(time.RFC3339), invite.Name)
	lines := []string{"helm install hubward-spoke " + output.ShellWord(o.chart) + " --namespace " + names.SpokeNamespace + " --create-namespace"}
	for _, value := range [][2]string{
		{"clusterName", invite.Name},
		{"hub.address", invite.Address},
		{"hub.serverName", invite.ServerName},
		{"hub.caPin", invite.CAPin},
		{"token", invite.Token},
	} {
		if value[1] != "" {
			lines = append(lines, "--set-string "+output.ShellWord(value[0]+"="+value[1]))
		}
	}
	_, err := fmt.Fprintln(out, strings.Join(lines, " \\\n  "))
	return err
}

// publishTimeout is twice as long as an earlier leader's Lease lasts.
const publishTimeout = 30 * time.Second

// awaitGateway is inspect.FindGateway, but waits for a hub that has just started to elect
// the leader that publishes its CA.
func awaitGateway(ctx context.Context, hub client.Reader, namespace, address string) (settings.Hub, error) {
	for deadline := time.Now().Add(publishTimeout); ; wake.Sleep(ctx, pollInterval) {
		if g, err := inspect.FindGateway(ctx, hub, namespace, address); !errors.Is(err, inspect.ErrUnpublished) || time.Now().After(deadline) {
			return g, err
		}
	}
}
