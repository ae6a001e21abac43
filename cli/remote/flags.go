package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
)

// Flags choose the clusters that a command asks, and how it asks them.
type Flags struct {
	kube        *genericclioptions.ConfigFlags
	names       []string
	selector    command.ClusterSelector
	timeout     time.Duration
	concurrency int
}

// AddFlags adds --cluster, --clusters, --timeout and --concurrency to a command and those under it.
func AddFlags(cmd *cobra.Command, kube *genericclioptions.ConfigFlags) *Flags {
	f, flags := &Flags{kube: kube}, cmd.PersistentFlags()
	flags.StringSliceVar(&f.names, "cluster", nil, "Only the clusters with these names.")
	flags.Var(&f.selector, "clusters", command.ClusterSelectorUsage)
	flags.DurationVar(&f.timeout, "timeout", DefaultTimeout, "How long each cluster may take to answer. Zero means for as long as it takes.")
	flags.IntVar(&f.concurrency, "concurrency", DefaultConcurrency, "How many clusters to ask at once.")
	_ = cmd.RegisterFlagCompletionFunc("cluster", command.CompleteSpokes(kube)) // The flag is there.
	return f
}

// Given reports whether the user has chosen clusters.
func (f *Flags) Given() bool { return f.names != nil || f.selector.Given() }

// Connect returns the chosen clusters, or all, once it knows that the hub gives access to them.
func (f *Flags) Connect(cmd *cobra.Command) (Clusters, fleet.Hub, error) {
	if err := f.check(); err != nil {
		return Clusters{}, fleet.Hub{}, err
	}
	hub, err := command.ConnectToHub(cmd, f.kube)
	if err != nil {
		return Clusters{}, hub, err
	}
	if err := CheckAccess(cmd.Context(), hub.Config); err != nil {
		return Clusters{}, hub, err
	}
	names, err := f.choose(cmd.Context(), hub)
	return f.Of(hub, names), hub, err
}

// Of returns some clusters, to be asked as the flags say.
func (f *Flags) Of(hub fleet.Hub, names []string) Clusters {
	return Clusters{Hub: hub.Config, Names: slices.Compact(slices.Sorted(slices.Values(names))), Timeout: f.timeout, Concurrency: f.concurrency}
}

func (f *Flags) check() (err error) {
	switch {
	case f.concurrency < 1:
		return errors.New("--concurrency must be at least 1")
	case f.timeout < 0:
		return errors.New("--timeout must not be negative")
	case f.names != nil && f.selector.Given():
		return errors.New("give either --cluster or --clusters")
	case f.names != nil && len(f.names) == 0:
		return errors.New("--cluster is empty; name a cluster")
	}
	for _, name := range f.names {
		err = cmp.Or(err, checkName(name))
	}
	return err
}

// choose lists nothing for names, so they serve a user whose only right on the hub is access.
func (f *Flags) choose(ctx context.Context, hub fleet.Hub) ([]string, error) {
	if f.names != nil {
		return f.names, nil
	}
	spokes, err := fleet.ListSpokes(ctx, hub)
	if err != nil {
		return nil, fmt.Errorf("%w; or name the clusters with --cluster", err)
	}
	var names []string
	for _, spoke := range spokes {
		if f.selector.Matches(labels.Set(spoke.Labels)) {
			names = append(names, spoke.Name)
		}
	}
	switch {
	case len(spokes) == 0:
		return nil, errors.New("you see no cluster on this hub; hubward status says why")
	case len(names) == 0:
		return nil, fmt.Errorf("no cluster has the labels %s; hubward status lists their labels, and --cluster takes names", &f.selector)
	}
	return names, nil
}

func checkName(cluster string) error {
	if problems := validation.IsDNS1123Subdomain(cluster); len(problems) > 0 {
		return fmt.Errorf("%q is not a cluster's name; --clusters selects by labels: %s", cluster, strings.Join(problems, "; "))
	}
	return nil
}
