package seller

import (
	"context"
	"encoding/json"
	"fmt"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/lent"
)

// recordAnnotation holds a record, on an Allocation and on its namespace. Backup tools restore
// annotations, but not status. It is a stored format.
const recordAnnotation = "hubward.dev/grant"

// record is what the provider has decided about an Allocation.
type record struct {
	// Allocation is its name, by which a copy is told from the original.
	Allocation string `json:"allocation"`

	Status spokev1.AllocationStatus `json:"status"`
}

// recordOf leaves out what is made again: the namespace, the credentials, and why the contract runs.
func recordOf(a *spokev1.Allocation) string {
	status := a.Status
	status.Namespace, status.SealedCredentials, status.Credentials, status.Revision, status.ObservedGeneration = "", nil, nil, 0, 0
	if !status.Phase.IsFinal() {
		status.Conditions = nil
	} else if ready := conditions.Get(a, fluxmeta.ReadyCondition); ready != nil {
		status.Conditions = []metav1.Condition{{Type: ready.Type, Status: ready.Status, Reason: ready.Reason, Message: ready.Message}}
	}
	data, _ := json.Marshal(record{Allocation: a.Name, Status: status}) // It came from JSON.
	return string(data)
}

// isRecorded reports whether an Allocation's record is that of its status.
func isRecorded(a *spokev1.Allocation) bool { return a.Annotations[recordAnnotation] == recordOf(a) }

func (r *allocationReconciler) writeRecord(ctx context.Context, a *spokev1.Allocation) error {
	if err := kube.Annotate(ctx, r.cluster.GetClient(), a, recordAnnotation, recordOf(a)); err != nil {
		return fmt.Errorf("recording the grant: %w", err)
	}
	return nil
}

// recoverStatus gives an Allocation with no status the one that it had before a restore, and
// reports whether it had any. namespace is nil if there is none.
func recoverStatus(a *spokev1.Allocation, namespace *corev1.Namespace) (bool, error) {
	records := []string{a.Annotations[recordAnnotation]}
	if namespace != nil {
		// If only the Allocation was restored, the namespace has the later record.
		records = []string{namespace.Annotations[recordAnnotation], a.Annotations[recordAnnotation]}
	}
	for _, text := range records {
		if found := (record{}); json.Unmarshal([]byte(text), &found) == nil && found.Allocation == a.Name && found.Status.Phase != "" {
			a.Status = found.Status
			return true, nil
		}
	}
	if namespace == nil {
		return false, nil
	}
	// Format version 1 has no record, but makes a namespace only for what it has accepted.
	nodeSelector, err := lent.NodeSelector(namespace)
	if err != nil {
		return false, fmt.Errorf("reading which nodes the namespace %s has: %w", namespace.Name, err)
	}
	a.Status.Grant = spokev1.Grant{Phase: spokev1.ContractActive, Resources: a.Spec.Resources, NodeSelector: nodeSelector, ExpiresAt: a.Spec.ExpiresAt.DeepCopy()}
	return true, nil
}
