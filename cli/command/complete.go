package command

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

// completionTimeout keeps an unreachable cluster from hanging the shell.
const completionTimeout = "3s"

// pathFlags are the only flags for which a shell should offer files.
var pathFlags = []string{
	"cache-dir", "certificate-authority", "chart", "client-certificate", "client-key", "dir", "filename", "hub-kubeconfig", "kubeconfig",
	"kustomize", "secret-values", "values",
}

// FinishCompletion corrects cobra's defaults. Call it once root has all of its commands.
func FinishCompletion(root *cobra.Command, args []string) {
	offerNoFiles(root)
	root.InitDefaultCompletionCmd(args...)
	if shells, _, err := root.Find([]string{"completion"}); err == nil {
		shells.Args, shells.RunE = nil, runParent
	}
}

func offerNoFiles(cmd *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			if !slices.Contains(pathFlags, flag.Name) {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.NoFileCompletions) // A flag that has a function keeps it.
			}
		})
	}
	for _, sub := range cmd.Commands() {
		offerNoFiles(sub)
	}
}

// CompleteWords offers the words that begin with what the user has typed.
func CompleteWords(words []string, begun string) ([]string, cobra.ShellCompDirective) {
	slices.Sort(words)
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, begun) }), cobra.ShellCompDirectiveNoFileComp
}

// CompleteContexts completes the names of a kubeconfig's contexts.
func CompleteContexts(kube func() *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, begun string) ([]string, cobra.ShellCompDirective) {
		config, _ := kube().ToRawKubeConfigLoader().RawConfig()
		return CompleteWords(slices.Collect(maps.Keys(config.Contexts)), begun)
	}
}

// CompleteObjects completes the names of a kind's objects.
func CompleteObjects(kube *genericclioptions.ConfigFlags, kind schema.GroupVersionKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, begun string) ([]string, cobra.ShellCompDirective) {
		return CompleteWords(objectNames(cmd.Context(), kube, kind), begun)
	}
}

// CompleteSpokes completes the names of the hub's Spokes.
func CompleteSpokes(kube *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return CompleteObjects(kube, hubv1.GroupVersion.WithKind("Spoke"))
}

// CompletePolicies completes KIND/NAME, and the NAME after a KIND.
func CompletePolicies(kube *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
		var words []string
		for _, kind := range kinds.All {
			word, gvk := strings.ToLower(kind.PolicyName), hubv1.GroupVersion.WithKind(kind.PolicyName)
			switch {
			case len(args) == 1 && strings.EqualFold(args[0], word):
				words = objectNames(cmd.Context(), kube, gvk)
			case len(args) == 0 && (strings.HasPrefix(word, begun) || strings.HasPrefix(begun, word)):
				for _, name := range objectNames(cmd.Context(), kube, gvk) {
					words = append(words, word+"/"+name)
				}
			}
		}
		return CompleteWords(words, begun)
	}
}

// objectNames returns nothing after an error, because a shell cannot show one.
func objectNames(ctx context.Context, kube *genericclioptions.ConfigFlags, kind schema.GroupVersionKind) []string {
	*kube.Timeout = completionTimeout
	config, err := kube.ToRESTConfig()
	if err != nil {
		return nil
	}
	c, err := client.New(config, client.Options{})
	if err != nil {
		return nil
	}
	namespace, _, _ := kube.ToRawKubeConfigLoader().Namespace()
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if c.List(ctx, list, client.InNamespace(namespace)) != nil {
		return nil
	}
	var found []string
	for _, item := range list.Items {
		found = append(found, item.Name)
	}
	return found
}
