package liveness

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/internal/names"
)

func TestWhetherTheHubRuns(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	// Each replica's own clock is an hour behind.
	renewed := func(ages ...time.Duration) (leases []coordinationv1.Lease) {
		for _, age := range ages {
			leases = append(leases, coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
					{Manager: names.Hub, Time: new(metav1.NewTime(now.Add(-age)))},
					{Manager: "kubectl-label", Time: new(metav1.NewTime(now))},
				}},
				Spec: coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(now.Add(-age - time.Hour)))},
			})
		}
		return leases
	}
	pods := func(wanted, ready int32) *appsv1.Deployment {
		return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &wanted}, Status: appsv1.DeploymentStatus{Replicas: wanted, ReadyReplicas: ready}}
	}
	const yes, no, unknown = metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown
	for name, tc := range map[string]struct {
		seen    observation
		running metav1.ConditionStatus
		lasting bool
	}{
		"one replica of two":             {observation{deployment: pods(2, 1), leasesListed: true, leases: renewed(time.Minute, time.Second)}, yes, false},
		"ready pods that hang":           {observation{deployment: pods(2, 2), leasesListed: true, leases: renewed(time.Minute)}, no, false},
		"a tenant's Lease":               {observation{guessed: true, viewLease: &renewed(time.Second)[0]}, yes, false},
		"one that has lapsed":            {observation{guessed: true, viewLease: &renewed(time.Minute)[0]}, no, false},
		"just scaled to zero":            {observation{deployment: pods(0, 0), leasesListed: true, leases: renewed(time.Second)}, no, true},
		"a deleted namespace":            {observation{noDeployment: true, leasesListed: true}, no, true},
		"a Deployment of another name":   {observation{noDeployment: true, leasesListed: true, leases: renewed(time.Second)}, yes, false},
		"no rights":                      {observation{guessed: true}, unknown, false},
		"perhaps in another namespace":   {observation{guessed: true, noDeployment: true, leasesListed: true}, unknown, false},
		"rights to lapsed Leases alone":  {observation{guessed: true, leasesListed: true, leases: renewed(time.Minute)}, no, false},
		"rights to the Deployment alone": {observation{guessed: true, deployment: pods(2, 1)}, yes, false},
		"and no pod is ready":            {observation{guessed: true, deployment: pods(2, 0)}, no, false},
	} {
		t.Run(name, func(t *testing.T) {
			tc.seen.now = now
			NewWithT(t).Expect(tc.seen.status()).To(And(HaveField("Running", tc.running), HaveField("Lasting", tc.lasting)))
		})
	}
}
