package nodes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pullCredentials merges the chart's imagePullSecrets into one
// .dockerconfigjson, for the agent's own image. The result is valid even with
// an error, which names a Secret that had to be left out.
func (w *workload) pullCredentials(ctx context.Context) ([]byte, error) {
	type dockerConfig struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	var errs []error
	merged := dockerConfig{Auths: map[string]json.RawMessage{}}
	// The first to name a registry wins.
	for _, ref := range slices.Backward(w.cluster.Settings.NodeAgent.ImagePullSecrets) {
		var (
			secret corev1.Secret
			config dockerConfig
		)
		if err := w.cluster.GetClient().Get(ctx, client.ObjectKey{Namespace: w.cluster.Namespace, Name: ref.Name}, &secret); err != nil {
			errs = append(errs, fmt.Errorf("imagePullSecrets: %w", err))
		} else if json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) != nil {
			errs = append(errs, fmt.Errorf("imagePullSecrets: the Secret %s has no valid %s", ref.Name, corev1.DockerConfigJsonKey))
		}
		maps.Copy(merged.Auths, config.Auths)
	}
	data, err := json.Marshal(merged)
	return data, errors.Join(append(errs, err)...)
}
