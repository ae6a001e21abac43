package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

func newRollout(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := newParent("rollout", "Follow and steer a policy's way through the fleet")
	addHubNamespace(cmd)
	cmd.AddCommand(newRolloutStatus(kube), newHistory(kube), newApprove(kube), newUndo(kube), newRetry(kube), newConfirm(kube))
	return cmd
}

const (
	hubNamespaceFlag  = "hub-namespace"
	hubNamespaceUsage = "The namespace that the hub chart is installed in."
)

// addHubNamespace is for the commands whose --namespace is a policy's.
func addHubNamespace(cmd *cobra.Command) {
	cmd.PersistentFlags().String(hubNamespaceFlag, names.HubNamespace, hubNamespaceUsage)
}

// subject is the policy that a command is about.
type subject struct {
	hub          fleet.Hub
	hubNamespace string
	out, notes   io.Writer

	// running is what the last check found of the hub.
	running liveness.Status

	kind   *kinds.Kind
	policy hubv1.Policy
}

// policyCommand returns a command that takes one policy, named as for kubectl.
func policyCommand(kube *genericclioptions.ConfigFlags, verb, short string, run func(context.Context, *subject) error) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " (KIND/NAME | KIND NAME)",
		Short:             short,
		Example:           "  hubward rollout " + verb + " registrypolicy/docker-mirror",
		ValidArgsFunction: completePolicies(kube),
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := connectToFleet(cmd, kube)
			if err != nil {
				return err
			}
			key, err := policyKey(kube, args)
			if err != nil {
				return err
			}
			s := &subject{hub: hub, hubNamespace: cmd.Flag(hubNamespaceFlag).Value.String(), kind: kinds.Named(key.Kind)}
			s.out, s.notes = cmd.OutOrStdout(), cmd.ErrOrStderr()
			s.policy = s.kind.NewPolicy()
			s.policy.SetNamespace(key.Namespace)
			s.policy.SetName(key.Name)
			if err := s.read(cmd.Context()); err != nil {
				return err
			}
			return run(cmd.Context(), s)
		},
	}
}

// policyKey reads KIND/NAME or KIND NAME, and KIND/NAMESPACE/NAME as status
// prints it.
func policyKey(kube *genericclioptions.ConfigFlags, args []string) (kinds.Key, error) {
	key, ok := kinds.ParseKey(strings.Join(args, "/"))
	if !ok || key.Kind == "" || len(args) > 2 {
		return key, errors.New("name one policy with its kind, such as registrypolicy/docker-mirror")
	}
	kind, err := policyKind(kube, key.Kind)
	switch {
	case err != nil:
		return key, err
	case !kind.Namespaced && key.Namespace != "":
		return key, fmt.Errorf("name one policy: a %s has no namespace", kind.PolicyName)
	case kind.Namespaced && key.Namespace == "":
		key.Namespace, _, err = kube.ToRawKubeConfigLoader().Namespace()
	}
	key.Kind = kind.Name
	return key, err
}

func policyKind(kube *genericclioptions.ConfigFlags, resource string) (*kinds.Kind, error) {
	mapper, err := kube.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	found, _ := mapper.KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	var known []string
	for _, kind := range kinds.All {
		if found.Kind == kind.PolicyName || strings.EqualFold(resource, kind.PolicyName) {
			return kind, nil
		}
		known = append(known, strings.ToLower(kind.PolicyName))
	}
	slices.Sort(known)
	return nil, fmt.Errorf("%q is not a kind of policy; use one of %s", resource, strings.Join(known, ", "))
}

func (s *subject) String() string { return fleet.PolicyName(s.kind.Key(s.policy)) }

// read reads the policy, and checks that the hub runs. It warns when that has stopped.
func (s *subject) read(ctx context.Context) error {
	fresh := s.kind.NewPolicy()
	if err := s.hub.Get(ctx, client.ObjectKeyFromObject(s.policy), fresh); err != nil {
		return err
	}
	if uid := s.policy.GetUID(); uid != "" && uid != fresh.GetUID() {
		return fmt.Errorf("%s was deleted, and another policy has its name now", s)
	}
	running, err := s.hub.Liveness.Check(ctx)
	if err != nil {
		return err
	}
	if !s.running.Stopped() {
		fmt.Fprint(s.notes, running.Warning(output.StyleOf(s.notes, "")))
	}
	s.policy, s.running = fresh, running
	return nil
}

// errHubNotRunning follows the warning that has the cause and the fix.
var errHubNotRunning = errors.New("no replica of the hub is running")

// follow reads the policy after each change, until done says so. It waits for a
// hub that is starting, but not for one that somebody must start.
func (s *subject) follow(ctx context.Context, done func() bool) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(hubv1.GroupVersion.WithKind(s.kind.PolicyName + "List"))
	changes := watch.NewEmptyWatch()
	defer func() { changes.Stop() }()
	for !done() {
		if s.running.Lasting {
			return errHubNotRunning
		}
		select {
		case <-time.After(liveness.Interval):
		case _, open := <-changes.ResultChan():
			if !open {
				// A watch begins with the object as it is, and the server ends it now and then.
				next, err := s.hub.Watch(ctx, list, client.InNamespace(s.policy.GetNamespace()), client.MatchingFields{metav1.ObjectNameField: s.policy.GetName()})
				if err != nil {
					return err
				}
				changes = next
				continue
			}
		}
		if err := s.read(ctx); err != nil {
			return err
		}
	}
	return nil
}

// observed reports whether the status is about this generation.
func (s *subject) observed() bool {
	return s.policy.GetPolicyStatus().ObservedGeneration == s.policy.GetGeneration()
}
