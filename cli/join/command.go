package join

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/release"
)

type options struct {
	kube    *genericclioptions.ConfigFlags
	hub     *command.HubFlags
	token   tokenOptions
	values  valueFlags
	chart   string
	force   bool
	timeout time.Duration
	format  output.Format
}

// NewCommand returns `hubward join`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	o := &options{kube: kube, token: tokenOptions{ttl: time.Hour}}
	cmd := &cobra.Command{
		Use:   "join [NAME] --hub-context HUB --context CLUSTER",
		Short: "Make a cluster a spoke: the token and the Helm release in one step",
		Long: `Make a token on the hub, install the spoke's chart on the cluster, and wait until it is connected.

NAME defaults to the name that the cluster has already, or else to its context's.
Run it again to finish a join that failed, to change labels or values, or to upgrade. Earlier values are kept.`,
		Example: `  hubward join --hub-context hub --context edge-1 --label region=eu
  hubward join --hub-context hub --context edge-2 --bundles-cluster-role cluster-admin --bundles-namespaces '*'
  hubward join --hub-context hub --context edge-3 --access-group platform=cluster-admin
  hubward join store-7 --hub-kubeconfig hub.yaml --image-prefix registry.example.com/ -f values.yaml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := o.request(cmd, args)
			if err != nil {
				return err
			}
			result, err := run(cmd.Context(), request)
			switch {
			case err != nil:
			case o.format.ForMachines():
				err = output.Encode(cmd.OutOrStdout(), o.format, result)
			case result.Connected:
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is connected to %s\n", result.Name, output.Line(result.Address))
			default:
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is set to dial %s\n", result.Name, output.Line(result.Address))
			}
			return err
		},
	}
	o.hub = command.AddHubFlags(cmd, kube)
	command.AddHubNamespace(cmd)
	o.format.AddFlag(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&o.token.labels, "label", nil, "A label for the cluster's Spoke, as key=value. May be repeated.")
	flags.StringVar(&o.token.address, "address", "", "The gateway's host:port as the cluster reaches it. By default, what the hub chart says.")
	flags.BoolVar(&o.token.replace, "replace", false, "Let a rebuilt cluster take over the name of a disconnected Spoke.")
	flags.BoolVar(&o.force, "force", false, "Move the cluster from another hub or name, downgrade its chart, or take over a pending Helm operation.")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "How long to wait for the connection. Zero does not wait.")
	flags.StringVar(&o.chart, "chart", "", "A folder or archive with the spoke's chart, in place of the one in this program.")
	flags.StringVar(&o.values.ImagePrefix, "image-prefix", "", "Where the images hubward-spoke and hubward-node lie, such as registry.example.com/team.")
	flags.StringVar(&o.values.ImageTag, "image-tag", "", "The tag of both images. By default, the one that the chart asks for.")
	flags.Func("bundles-cluster-role", "The ClusterRole with which ClusterBundles are applied, such as cluster-admin. Without a `role`, the cluster accepts none.", func(role string) error {
		o.values.BundlesClusterRole = &role
		return nil
	})
	flags.StringSliceVar(&o.values.BundlesNamespaces, "bundles-namespaces", nil, "The namespaces in which the hub may place Bundles, such as shop,team-* or '*'. Without any, the cluster accepts none.")
	flags.BoolFunc("access", "Let the hub's users reach this cluster, with the rights that its own RBAC gives them.", func(value string) error {
		enabled, err := strconv.ParseBool(value)
		o.values.Access = &enabled
		return err
	})
	flags.StringArrayVar(&o.values.AccessGroups, "access-group", nil, "The same, and give a group of the hub a ClusterRole here, as `group=role`. May be repeated. Other groups keep their roles, and group= takes them away from this one.")
	flags.StringSliceVarP(&o.values.ValueFiles, "values", "f", nil, "A file of the chart's values, or - for standard input. May be repeated.")
	flags.StringArrayVar(&o.values.Values, "set", nil, "A value, as for helm: key=value. May be repeated.")
	flags.StringArrayVar(&o.values.StringValues, "set-string", nil, "The same, for a value that is always a string.")
	flags.StringArrayVar(&o.values.JSONValues, "set-json", nil, "The same, for a value in JSON.")
	flags.StringArrayVar(&o.values.FileValues, "set-file", nil, "The same, for a value in a file: key=path.")
	return cmd
}

func (o *options) request(cmd *cobra.Command, args []string) (r request, _ error) {
	if !o.hub.Given() {
		return r, errors.New("name the hub with --hub-context or --hub-kubeconfig, as in: hubward join --hub-context hub --context edge-1")
	}
	if o.timeout < 0 {
		return r, errors.New("--timeout must not be negative")
	}
	// The name is not known yet, and has no bearing on the labels.
	token, err := o.token.joinToken("any")
	if err != nil {
		return r, err
	}
	r = request{
		options: *o, Namespace: *o.kube.Namespace, Labels: map[string]string{},
		Progress: func(step string) { fmt.Fprintln(cmd.ErrOrStderr(), output.Line(step)) },
	}
	if len(args) > 0 {
		r.Name = args[0]
	}
	for key, value := range token.Spec.Labels {
		r.Labels[key] = string(value)
	}
	if r.Values, err = o.values.Read(command.Stdin(cmd)); err != nil {
		return r, err
	}
	if r.Chart, err = release.SpokeChart(o.chart); err != nil {
		return r, err
	}
	if r.DefaultName, err = o.contextName(); err != nil {
		return r, err
	}
	r.Hub, err = o.hub.Connect(cmd)
	return r, err
}

// contextName returns the name of the withHub cluster's context. A hub joins
// itself only if that is spelled out.
func (o *options) contextName() (string, error) {
	cluster, err := o.kube.ToRESTConfig()
	if err != nil {
		return "", err
	}
	if hub, err := o.hub.ConfigFlags().ToRESTConfig(); err == nil && hub.Host == cluster.Host && *o.kube.Context == "" {
		return "", errors.New("the current context is the hub; name the cluster that is to join with --context, even if that is the hub")
	}
	config, err := o.kube.ToRawKubeConfigLoader().RawConfig()
	return cmp.Or(*o.kube.Context, config.CurrentContext), err
}
