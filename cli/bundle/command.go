// Package bundle is the command that makes a bundle policy of manifests, a Kustomization
// or a Helm chart. It prints the policy, and needs no cluster.
package bundle

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/userfile"
	"github.com/hubward/hubward/internal/names"
)

// creation is one run of `hubward bundle create`.
type creation struct {
	name string

	// namespace is that of a BundlePolicy, and empty for a ClusterBundlePolicy.
	namespace, hubNamespace string

	files     []string
	recursive bool
	kustomize string
	chart     chartFlags

	push, credentials string
	plainHTTP         bool

	placement                 hubv1.Placement
	targetNamespace, takeOver string
	createNamespace           bool

	reader userfile.Reader
	parser userfile.Parser
	notes  io.Writer
}

var takeOvers = []string{string(spokev1.TakeOverNever), string(spokev1.TakeOverIfSame), string(spokev1.TakeOverAlways)}

// NewCommand returns `hubward bundle`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := command.NewParent("bundle", "Make a policy of manifests, a Kustomization or a Helm chart")
	cmd.AddCommand(newCreate(kube))
	return cmd
}

func newCreate(kube *genericclioptions.ConfigFlags) *cobra.Command {
	c := &creation{}
	cmd := &cobra.Command{
		Use:   "create NAME (-f FILE|DIR | -k DIR | --chart CHART)",
		Short: "Print a bundle policy, with its Secrets split out",
		Long: `Print a ClusterBundlePolicy, or with --namespace a BundlePolicy, for kubectl apply or hubward diff on the hub.

Each Secret that has data is printed as a shared Secret of its own, which the policy names.
--push stores the other objects in an OCI registry, for those that are too large for a policy.`,
		Example: `  hubward bundle create baseline -f manifests/ --cluster-selector '{}' | kubectl apply --server-side -f -
  hubward bundle create shop -k overlays/prod --namespace shop --clusters edge-1 --push oci://registry.example.com/shop:1.4
  hubward bundle create ingress --chart ingress --repo https://charts.example.com --version 4.12.1 --values values.yaml --cluster-selector region=eu`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the policy one name, and each file its own -f, as in: hubward bundle create baseline -f manifests/")
			}
			c.name, c.namespace, c.reader.Stdin, c.notes = args[0], *kube.Namespace, command.Stdin(cmd), cmd.ErrOrStderr()
			if err := errors.Join(c.checkSource(cmd), c.checkScope(cmd), c.checkNames()); err != nil {
				return err
			}
			return c.run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&c.files, "filename", "f", nil, "A file or folder of manifests, or - for standard input. May be repeated.")
	flags.BoolVarP(&c.recursive, "recursive", "R", false, "Read the folders within a folder too.")
	flags.StringVarP(&c.kustomize, "kustomize", "k", "", "A folder with a Kustomization, which is built here.")
	c.chart.add(flags)
	flags.StringVar(&c.push, "push", "", "Store the objects at oci://HOST/REPOSITORY:TAG, with the login that docker login has saved.")
	flags.BoolVar(&c.plainHTTP, "plain-http", false, "Reach the OCI registry without TLS. One on loopback does not need it.")
	flags.StringVar(&c.credentials, "credentials-secret", "", "The Secret with which the hub logs in to the repository or registry.")
	flags.Func("cluster-selector", "Place it on the clusters with these `labels`, such as region=eu,tier!=canary. '{}' is every cluster.", func(text string) (err error) {
		c.placement.ClusterSelector, err = command.ParseSelector(text)
		return err
	})
	flags.StringSliceVar(&c.placement.ClusterNames, "clusters", nil, "Place it on the clusters with these names.")
	flags.StringSliceVar(&c.placement.Contracts, "contracts", nil, "Place a BundlePolicy in the namespaces that were bought under these Contracts.")
	flags.StringVar(&c.targetNamespace, "target-namespace", "", "A ClusterBundlePolicy's namespace for the release, and for objects that name none.")
	flags.BoolVar(&c.createNamespace, "create-namespace", false, "Create a BundlePolicy's namespace on clusters that lack it.")
	flags.StringVar(&c.takeOver, "take-over", "", "Whether to take an object or release that is already there: "+strings.Join(takeOvers, ", ")+". By default, Never.")
	flags.StringVar(&c.hubNamespace, command.HubNamespaceFlag, names.HubNamespace, command.HubNamespaceUsage)
	// These fail only for a flag that is missing.
	_ = cmd.RegisterFlagCompletionFunc("chart", cobra.NoFileCompletions)
	_ = cmd.RegisterFlagCompletionFunc("clusters", command.CompleteSpokes(kube))
	_ = cmd.RegisterFlagCompletionFunc("take-over", cobra.FixedCompletions(takeOvers, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// checkSource refuses flags that the chosen source would ignore.
func (c *creation) checkSource(cmd *cobra.Command) error {
	isChart := c.chart.name != ""
	sources := slices.DeleteFunc([]bool{len(c.files) > 0, c.kustomize != "", isChart}, func(given bool) bool { return !given })
	switch {
	case len(sources) != 1:
		return errors.New("pass exactly one of -f, -k and --chart; a chart's values go in --values")
	case isChart && cmd.Flags().Changed("push"):
		return errors.New("--push goes with -f or -k; store a chart with helm push")
	case cmd.Flags().Changed("push") && !strings.HasPrefix(c.push, ociScheme):
		return errors.New("--push must be oci://HOST/REPOSITORY:TAG")
	case !isChart && c.push == "" && (c.credentials != "" || c.plainHTTP):
		return errors.New("--credentials-secret and --plain-http go with --chart or --push")
	}
	if i := slices.IndexFunc(onlyForCharts, cmd.Flags().Changed); i >= 0 && !isChart {
		return fmt.Errorf("--%s goes with --chart", onlyForCharts[i])
	}
	return nil
}

// checkScope refuses flags that the chosen kind of policy has no field for.
func (c *creation) checkScope(cmd *cobra.Command) error {
	switch {
	case c.namespace == "" && cmd.Flags().Changed("namespace"):
		return errors.New("--namespace is empty; name the BundlePolicy's, or leave it out for a ClusterBundlePolicy")
	case c.namespace != "" && c.targetNamespace != "":
		return errors.New("a BundlePolicy stays in its own namespace; leave out --target-namespace, or --namespace for a ClusterBundlePolicy")
	case c.namespace == "" && len(c.placement.Contracts) > 0:
		return errors.New("--contracts needs --namespace, since only a BundlePolicy can run in a bought namespace")
	case c.namespace == "" && c.createNamespace:
		return errors.New("--create-namespace goes with --namespace; a ClusterBundlePolicy always creates its --target-namespace")
	case c.takeOver != "" && !slices.Contains(takeOvers, c.takeOver):
		return fmt.Errorf("--take-over must be one of %s", strings.Join(takeOvers, ", "))
	}
	return nil
}

func (c *creation) checkNames() error {
	if faults := validation.IsDNS1123Subdomain(c.name); len(faults) > 0 {
		return fmt.Errorf("%q cannot name a policy: %s", c.name, faults[0])
	}
	for _, namespace := range []string{c.namespace, c.targetNamespace, c.hubNamespace} {
		if faults := validation.IsDNS1123Label(namespace); namespace != "" && len(faults) > 0 {
			return fmt.Errorf("%q cannot name a namespace: %s", namespace, faults[0])
		}
	}
	return nil
}
