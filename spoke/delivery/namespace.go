package delivery

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podsecurity "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// ensureNamespace returns nil if the namespace is there to be written in.
func (s *syncer) ensureNamespace(ctx context.Context, apply *linkv1.Apply) error {
	if s.key.Namespace == "" {
		return nil
	}
	blocked := func(state linkv1.State, reason, format string) error {
		return &terminalError{state, reason, fmt.Sprintf(format, s.key.Namespace)}
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.key.Namespace}}
	err := s.cluster.GetClient().Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
	switch missing, contract := apierrors.IsNotFound(err), apply.GetContract(); {
	case missing && contract != "":
		return blocked(linkv1.State_STATE_PROGRESSING, reasons.NamespaceMissing, "the bought namespace %s does not exist")
	case missing && apply.GetCreateNamespace():
		namespace.Labels = map[string]string{spokev1.DeliveredLabel: "true"}
		if s.kind.IsBundle {
			// This also holds the pods that a Bundle's own pods create.
			namespace.Labels[podsecurity.EnforceLevelLabel] = string(s.cluster.Settings.Functions.Level())
		}
		return wrapError("making", namespace, s.cluster.GetClient().Create(ctx, namespace))
	case missing:
		return blocked(linkv1.State_STATE_FAILED, reasons.NamespaceMissing, "the namespace %s does not exist; make it, or set createNamespace in the policy")
	case err != nil:
		return wrapError("reading", namespace, err)
	case namespace.DeletionTimestamp != nil:
		return blocked(linkv1.State_STATE_PROGRESSING, reasons.NamespaceMissing, "the namespace %s is being deleted")
	case contract != "" && namespace.Labels[spokev1.AllocationLabel] != contract:
		return blocked(linkv1.State_STATE_FAILED, reasons.NotAccepted, "the namespace %s was not made for that contract")
	}
	return nil
}
