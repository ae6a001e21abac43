package spoke

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/provider"
)

// leave is the spoke's part in `hubward leave`: it deletes the records and the identity
// of a cluster that has left its hub. That is also how the command learns that the link
// is down, and that nothing it removes will be delivered again.
func leave(ctx context.Context, cl *provider.Cluster) error {
	if !cl.Settings.Left {
		return nil
	}
	// The identity goes last, as the sign that all is done.
	for _, secretType := range []string{spokev1.RecordSecretType, spokev1.IdentitySecretType} {
		var secrets corev1.SecretList
		if err := cl.GetAPIReader().List(ctx, &secrets, client.InNamespace(cl.Namespace), client.MatchingFields{"type": secretType}); err != nil {
			return fmt.Errorf("listing the Secrets of type %s: %w", secretType, err)
		}
		for i := range secrets.Items {
			secret := &secrets.Items[i]
			// A copy under another name belongs to whoever made it.
			if secret.Name != names.IdentitySecret && !kinds.IsRecord(secret) {
				continue
			}
			if err := kube.Delete(ctx, cl.GetClient(), secret); err != nil {
				return err
			}
		}
	}
	recordLinkEvent(ctx, cl, corev1.EventTypeNormal, reasons.Left, "Leave",
		"The cluster has left its hub, and joins none while this ConfigMap has the annotation "+spokev1.LeftAnnotation)
	return nil
}
