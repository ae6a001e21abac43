package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/kinds"
)

const (
	// steadyLabel is on the steady policies, and on every Spoke.
	steadyLabel = "steady"

	guardedLoginName                  = "guarded-login"
	username, password, wrongPassword = "fleet", "chaos", "wrong"

	// slipped is the serial of what a slip would deliver. No edit records it, so a node that
	// gets it breaks a rule.
	slipped history.Serial = 9_999_999
)

func login(name, password string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: lab.HubNamespace, Name: name, Labels: map[string]string{hubv1.ShareLabel: "true"}},
		Type:       corev1.SecretTypeBasicAuth,
		StringData: map[string]string{"username": username, "password": password},
	}
}

// closedWindow selects every cluster, and opens in half a year.
func closedWindow() *hubv1.MaintenanceWindow {
	return &hubv1.MaintenanceWindow{ObjectMeta: metav1.ObjectMeta{Name: "closed"}, Spec: hubv1.MaintenanceWindowSpec{
		Schedule: fmt.Sprintf("0 0 1 %d *", time.Now().AddDate(0, 6, 0).Month()), Duration: metav1.Duration{Duration: time.Hour},
	}}
}

// closeGates puts the guards in place that would have kept the steady policies from their clusters.
func (r *run) closeGates(ctx context.Context) error {
	hub := r.hub.Load()
	_, err := hub.Kubectl(ctx, "patch", "registrypolicy", r.guardedBy(wrongSecret).name, "--type=json",
		`--patch=[{"op": "add", "path": "/spec/rollout/stages/0/requireApproval", "value": true}]`)
	return errors.Join(err, hub.Client.Create(ctx, closedWindow()))
}

func (r *run) guardedBy(slip kind) *subject {
	return r.subjects[slices.IndexFunc(r.subjects, func(s *subject) bool { return s.guard == slip })]
}

// slip makes a mistake that would change a steady policy on every cluster, and mends it later.
// The history records neither, so any effect on a cluster is a violation.
func (r *run) slip(ctx context.Context, f fault) error {
	r.editing.RLock()
	defer r.editing.RUnlock()
	r.count(f)
	if err := r.setSlip(ctx, f.kind, true); err != nil {
		return err
	}
	sleep(ctx, f.lasts)
	return r.setSlip(ctx, f.kind, false)
}

// setSlip returns once the hub has taken a mistake or its correction, whatever is down meanwhile.
func (r *run) setSlip(ctx context.Context, slip kind, wrong bool) error {
	hub := r.hub.Load()
	var last error
	err := await(ctx, string(slip), func() bool {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		switch {
		case slip == relabelAll:
			_, last = hub.Kubectl(ctx, "label", "spokes", "--all", "--overwrite", fmt.Sprint(steadyLabel, "=", !wrong))
		case slip == wrongSecret && wrong:
			last = hub.Client.Update(ctx, login(guardedLoginName, wrongPassword))
		case slip == wrongSecret:
			last = hub.Client.Update(ctx, login(guardedLoginName, password))
		case slip == editByDay:
			s := r.guardedBy(slip)
			version := s.last()
			if wrong {
				version.Serial = slipped
			}
			last = s.write(ctx, hub.Client, version)
		case wrong:
			last = r.deleteSteady(ctx, hub)
		default:
			last = r.undeleteSteady(ctx, hub)
		}
		return last == nil
	})
	return errors.Join(err, last)
}

// deleteSteady waits for the finalizers first, as subject.remove does.
func (r *run) deleteSteady(ctx context.Context, hub *hub) error {
	for _, s := range r.subjects {
		policy := s.empty()
		if err := hub.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy); s.steady && err == nil && len(policy.GetFinalizers()) == 0 {
			return errors.New("a policy has no finalizer yet")
		}
	}
	_, err := hub.Kubectl(ctx, "delete", "tuningpolicies,registrypolicies,clusterbundlepolicies,bundlepolicies,functionpolicies", "--selector", steadyLabel, "--wait=false")
	return err
}

func (r *run) undeleteSteady(ctx context.Context, hub *hub) error {
	for _, s := range r.subjects {
		policy := s.empty()
		if !s.steady || (hub.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy) == nil && policy.GetDeletionTimestamp() == nil) {
			continue
		}
		if _, err := hub.Hubward(ctx, "undelete", kinds.OfPolicy(policy).PolicyName+"/"+s.name); err != nil {
			return err
		}
	}
	return nil
}
