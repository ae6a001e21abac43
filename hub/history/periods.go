package history

import (
	"slices"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// follow brings a contract's periods in line with it. The times come from the Contract wherever it
// has them, so a leader that looks late writes what a prompt one would have.
func follow(history *hubv1.ContractHistorySpec, contract *hubv1.Contract, now time.Time) {
	at := lastPeriod(history.Periods, contract.Name)
	if at < 0 {
		if !wasBought(contract) {
			return
		}
		at, history.Periods = len(history.Periods), append(history.Periods, firstPeriod(history, contract))
	}
	period, endedAt := &history.Periods[at], endOf(contract)
	runsOn := endedAt == nil && contract.Status.Phase == spokev1.ContractActive
	// Only a Contract that was written again can show that a closed period did not end after all.
	if !period.Open && (!runsOn || contract.CreationTimestamp.Before(&period.Until)) {
		return
	}

	// A restored Contract has no status until its provider answers. The recorded expiry then stands.
	if expiry := contract.Status.ExpiresAt; expiry != nil {
		period.Until = *expiry
	}
	if endedAt != nil {
		period.Until = earlier(period.Until, *endedAt)
	}
	period.Until, period.Open = later(period.From, period.Until), endedAt == nil

	// Only the status shows a new size: the spec has what is asked for.
	if cpu, stated := contract.Status.Resources[corev1.ResourceCPU]; runsOn && stated && !cpu.Equal(period.CPU) {
		resized := *period
		resized.CPU, resized.From = cpu, earlier(later(period.From, resizedAt(contract, now)), period.Until)
		period.Until, period.Open = resized.From, false
		history.Periods = append(history.Periods, resized)
	}
}

// lastPeriod returns the index of a contract's latest period, or -1.
func lastPeriod(periods []hubv1.ContractPeriod, contract string) int {
	for i, period := range slices.Backward(periods) {
		if period.Contract == contract {
			return i
		}
	}
	return -1
}

// wasBought is false for a hold, and for a purchase that the provider never accepted. A Contract
// keeps its namespace's name after it has ended.
func wasBought(contract *hubv1.Contract) bool {
	return contract.Spec.PurchasedAt != nil && contract.Status.Namespace != ""
}

func firstPeriod(history *hubv1.ContractHistorySpec, contract *hubv1.Contract) hubv1.ContractPeriod {
	cpu, stated := contract.Status.Resources[corev1.ResourceCPU]
	if !stated { // The provider cannot resize, and so has accepted the spec.
		cpu = contract.Spec.Resources[corev1.ResourceCPU]
	}
	// The totals may have an earlier Contract of this name, but nothing from this one's lifetime.
	from := later(*contract.Spec.PurchasedAt, earlier(history.SummedUntil, contract.CreationTimestamp))
	return hubv1.ContractPeriod{Contract: contract.Name, CPU: cpu, Price: contract.Spec.Price, From: from, Until: contract.Spec.ExpiresAt, Open: true}
}

// endOf returns nil unless the contract is over.
func endOf(contract *hubv1.Contract) *metav1.Time {
	if contract.Status.EndedAt != nil {
		return contract.Status.EndedAt
	}
	return contract.DeletionTimestamp
}

// resizedAt is when a gateway stored the provider's acceptance of the present size. A Ready message
// has the size, but that of a problem may be older than the resize.
func resizedAt(contract *hubv1.Contract, now time.Time) metav1.Time {
	if conditions.IsTrue(contract, fluxmeta.ReadyCondition) {
		return *conditions.GetLastTransitionTime(contract, fluxmeta.ReadyCondition)
	}
	return metav1.NewTime(now).Rfc3339Copy()
}

func earlier(a, b metav1.Time) metav1.Time {
	return metav1.NewTime(slices.MinFunc([]time.Time{a.Time, b.Time}, time.Time.Compare))
}

func later(a, b metav1.Time) metav1.Time {
	return metav1.NewTime(slices.MaxFunc([]time.Time{a.Time, b.Time}, time.Time.Compare))
}
