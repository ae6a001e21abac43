package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/cli/fleet"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

func newRollout(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := newParent("rollout", "Follow and steer a policy's way through the fleet")
	addHubNamespace(cmd)
	cmd.AddCommand(newRolloutStatus(kube), newHistory(kube), newApprove(kube), newUndo(kube), newRetry(kube), newConfirm(kube))
	return cmd
}

const hubNamespaceFlag = "hub-namespace"

// addHubNamespace is for the commands whose --namespace is a policy's.
func addHubNamespace(cmd *cobra.Command) {
	cmd.PersistentFlags().String(hubNamespaceFlag, names.HubNamespace, "The namespace that the hub chart is installed in.")
}

// subject is the policy that a command is about.
type subject struct {
	hub          client.WithWatch
	hubNamespace string
	out          io.Writer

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
			hub, err := connect(kube)
			if err != nil {
				return err
			}
			key, err := policyKey(kube, args)
			if err != nil {
				return err
			}
			s := &subject{hub: hub, hubNamespace: cmd.Flag(hubNamespaceFlag).Value.String(), out: cmd.OutOrStdout(), kind: kinds.Named(key.Kind)}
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

func (s *subject) read(ctx context.Context) error {
	fresh := s.kind.NewPolicy()
	if err := s.hub.Get(ctx, client.ObjectKeyFromObject(s.policy), fresh); err != nil {
		return err
	}
	s.policy = fresh
	return nil
}

// follow reads the policy after each change, until done says so.
func (s *subject) follow(ctx context.Context, done func() bool) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(hubv1.GroupVersion.WithKind(s.kind.PolicyName + "List"))
	for !done() {
		// A watch begins with the object as it is, and the server ends it now and then.
		changes, err := s.hub.Watch(ctx, list, client.InNamespace(s.policy.GetNamespace()), client.MatchingFields{metav1.ObjectNameField: s.policy.GetName()})
		if err != nil {
			return err
		}
		for range changes.ResultChan() {
			if err := s.read(ctx); err != nil || done() {
				changes.Stop()
				return err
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
