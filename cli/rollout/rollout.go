// Package rollout holds the commands that follow and steer one policy's rollout: status,
// history, approve, undo, retry and confirm.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/kinds"
)

// NewCommand returns `hubward rollout`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := command.NewParent("rollout", "Follow and steer a policy's way through the fleet")
	command.AddHubNamespace(cmd)
	cmd.AddCommand(newStatus(kube), newHistory(kube), newApprove(kube), newUndo(kube), newRetry(kube), newConfirm(kube))
	return cmd
}

// subject is the policy that a command is about.
type subject struct {
	hub        fleet.Hub
	out, notes io.Writer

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
		ValidArgsFunction: command.CompletePolicies(kube),
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := command.ConnectToHub(cmd, kube)
			if err != nil {
				return err
			}
			key, err := command.PolicyKey(kube, args)
			if err != nil {
				return err
			}
			s := &subject{hub: hub, kind: kinds.Named(key.Kind)}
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

func (s *subject) String() string { return fleet.PolicyName(s.kind.Key(s.policy)) }

// read reads the policy, and checks that the hub runs. It prints a warning when the hub is
// first seen to have stopped.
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
				if apierrors.IsForbidden(err) {
					next = watch.NewFake() // An approver may only get the policy, and so polls.
				} else if err != nil {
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
