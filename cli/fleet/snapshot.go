// Package fleet reads what a hub knows of its clusters, and shows it: all of
// them at a glance, or one in full.
package fleet

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/kinds"
)

// Hub is a hub's API server, and the check of whether the hub itself runs.
type Hub struct {
	client.WithWatch

	Liveness *liveness.Checker
}

// Snapshot is a hub's objects, each kind in the order of its names.
type Snapshot struct {
	// Hub says whether anything keeps the others' statuses up to date.
	Hub liveness.Status

	Spokes    []hubv1.Spoke
	Reports   map[string]hubv1.SpokeReport
	Policies  []hubv1.Policy
	Contracts []hubv1.Contract

	// Unread says what could not be read, and is therefore missing.
	Unread []string
}

// Kinds returns those that a Snapshot is read from.
func Kinds() []string {
	all := []string{"Spoke", "SpokeReport", "Contract"}
	for _, kind := range kinds.All {
		all = append(all, kind.PolicyName)
	}
	return all
}

// Read returns a snapshot. The options narrow its Spokes and their reports.
func Read(ctx context.Context, hub Hub, clusters ...client.ListOption) (*Snapshot, error) {
	var (
		spokes    hubv1.SpokeList
		reports   hubv1.SpokeReportList
		contracts hubv1.ContractList
	)
	if err := hub.List(ctx, &spokes, clusters...); err != nil {
		return nil, fmt.Errorf("listing the Spokes: %w", err)
	}
	if err := hub.List(ctx, &reports, clusters...); err != nil {
		return nil, fmt.Errorf("listing the SpokeReports: %w", err)
	}
	status, err := hub.Liveness.Check(ctx)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Hub: status, Spokes: spokes.Items, Reports: map[string]hubv1.SpokeReport{}}
	for _, report := range reports.Items {
		s.Reports[report.Name] = report
	}
	for _, kind := range kinds.All {
		policies, err := kind.ListPolicies(ctx, hub)
		if err != nil {
			return nil, err
		}
		s.Policies = append(s.Policies, policies...)
	}
	err = s.optional("Contracts", hub.List(ctx, &contracts))
	s.Contracts = contracts.Items
	return s, err
}

// optional lets whoever may not read something still get an answer.
func (s *Snapshot) optional(what string, err error) error {
	if apierrors.IsForbidden(err) {
		s.Unread = append(s.Unread, fmt.Sprintf("Assuming that there are no %s: %v", what, err))
	} else if err != nil {
		return fmt.Errorf("listing the %s: %w", what, err)
	}
	return nil
}

// PolicyName names a key's policy in the manner of kubectl.
func PolicyName(key kinds.Key) string {
	key.Kind = strings.ToLower(kinds.Named(key.Kind).PolicyName)
	return key.String()
}

// ObjectName names a key's object on a spoke in the manner of kubectl.
func ObjectName(key kinds.Key) string { return strings.ToLower(key.String()) }

// condition is Condition, for one that only a running hub keeps true.
func (s *Snapshot) condition(conditions []metav1.Condition, name string, generation int64) metav1.Condition {
	c := Condition(conditions, name, generation)
	if s.Hub.Stopped() {
		return metav1.Condition{
			Status: metav1.ConditionUnknown, Reason: liveness.ReasonHubNotRunning,
			Message: strings.TrimSuffix(fmt.Sprintf("the hub last recorded %s: %s", c.Reason, c.Message), ": "),
		}
	}
	return c
}

// Condition returns Unknown unless the condition is about this generation.
func Condition(conditions []metav1.Condition, name string, generation int64) metav1.Condition {
	if c := meta.FindStatusCondition(conditions, name); c != nil && c.ObservedGeneration == generation {
		return *c
	}
	return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "NotObservedYet"}
}
