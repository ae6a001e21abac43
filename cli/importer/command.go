package importer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
)

const (
	clusterSelectorFlag = "cluster-selector"
	bundleNameFlag      = "bundle-name"
)

// NewCommand returns `hubward import`.
func NewCommand() *cobra.Command {
	var paths []string
	var recursive bool
	cmd := &cobra.Command{
		Use:   "import -f FILE|DIR|-",
		Short: "Turn other systems' manifests into Hubward's",
		Long: `Turn the manifests of runtime-copilot, the Node Tuning Operator, Function Mesh, Crane and FLUIDOS into Hubward's,
and Flux's HelmReleases, Argo CD's Applications and ApplicationSets, Fleet's fleet.yaml and OCM's ManifestWorkReplicaSets into bundles.
No cluster is needed. Other objects pass through, or with --cluster-selector go into a bundle.
Each field or object that does not carry over is a warning on standard error.
After an error the exit code is 1 and standard output is empty, so a pipe to kubectl applies all of an import or none of it.`,
		Example: `  hubward import -f tuned.yaml | kubectl apply -f -
  kubectl get recommendationrules.analysis.crane.io -o yaml | hubward import -f - --cluster-selector region=eu >policies.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(paths) == 0 || len(args) > 0 {
				return errors.New("name each file or folder with -f, or standard input with -f -")
			}
			opts, err := importOptions(cmd)
			if err != nil {
				return err
			}
			input, err := load(paths, recursive, command.Stdin(cmd))
			if err != nil {
				return err
			}
			result, err := importFiles(cmd.Context(), input, opts)
			if err != nil {
				return err
			}
			return printImport(cmd, result)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&paths, "filename", "f", nil, "A file or folder of manifests, or - for standard input. May be repeated.")
	flags.BoolVarP(&recursive, "recursive", "R", false, "Read the folders within a folder too.")
	flags.String(clusterSelectorFlag, "", "Write policies for the clusters with these labels, such as region=eu, or '{}' for all. Without it, write objects for one cluster.")
	flags.String(bundleNameFlag, "", "The name of the policy that takes the plain objects, with --cluster-selector. By default it is made from their names.")
	flags.Bool("strict", false, "Fail if any field or object does not carry over.")
	flags.String("spoke-namespace", names.SpokeNamespace, "The namespace that the spoke chart is installed in.")
	command.AddHubNamespace(cmd)
	return cmd
}

func importOptions(cmd *cobra.Command) (opts options, err error) {
	if selector := cmd.Flag(clusterSelectorFlag); selector.Changed {
		if opts.ClusterSelector, err = command.ParseSelector(selector.Value.String()); err != nil {
			return opts, fmt.Errorf("--%s: %w", clusterSelectorFlag, err)
		}
	}
	for _, name := range []string{command.HubNamespaceFlag, "spoke-namespace", "namespace", bundleNameFlag} {
		if flag := cmd.Flag(name); flag.Changed {
			if faults := validation.IsDNS1123Label(flag.Value.String()); len(faults) > 0 {
				return opts, fmt.Errorf("--%s: %s", name, strings.Join(faults, "; "))
			}
		}
	}
	value := func(name string) string { return cmd.Flag(name).Value.String() }
	opts.HubNamespace, opts.SpokeNamespace = value(command.HubNamespaceFlag), value("spoke-namespace")
	opts.Namespace, opts.BundleName = value("namespace"), value(bundleNameFlag)
	if opts.BundleName != "" && opts.ClusterSelector == nil {
		return opts, fmt.Errorf("--%s names a policy, so it needs --%s", bundleNameFlag, clusterSelectorFlag)
	}
	opts.Strict, err = cmd.Flags().GetBool("strict")
	return opts, err
}

func printImport(cmd *cobra.Command, result *result) error {
	for _, finding := range result.Findings {
		cmd.PrintErrln(finding)
	}
	if n := result.Count(manifest.Error); n > 0 {
		return fmt.Errorf("nothing was written, because of %s", text.Count(n, "error"))
	}
	if len(result.YAML) == 0 {
		return errors.New("nothing was written, because the input has no object that carries over")
	}
	if _, err := cmd.OutOrStdout().Write(result.YAML); err != nil {
		return err
	}
	cmd.PrintErrf("Wrote %s and passed %d through, with %s.\n",
		text.Count(result.Converted, "new object"), result.Passed, text.Count(result.Count(manifest.Warning), "warning"))
	return nil
}
