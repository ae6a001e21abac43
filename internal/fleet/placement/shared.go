package placement

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func (c *Catalog) setSecret(secret *corev1.Secret, deleted bool) {
	attachment := &linkv1.Attachment{Type: string(secret.Type), Data: secret.Data}
	c.setShared(render.SharedKey{Kind: spokev1.SecretReference, Namespace: secret.Namespace, Name: secret.Name}, attachment, deleted)
}

func (c *Catalog) setConfigMap(configMap *corev1.ConfigMap, deleted bool) {
	attachment := &linkv1.Attachment{Data: configMap.BinaryData, Text: configMap.Data}
	c.setShared(render.SharedKey{Kind: spokev1.ConfigMapReference, Namespace: configMap.Namespace, Name: configMap.Name}, attachment, deleted)
}

func (c *Catalog) setShared(shared render.SharedKey, attachment *linkv1.Attachment, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if deleted {
		attachment = nil
	}
	if c.shared.Set(shared, attachment) {
		c.rerender(func(r *render.Renderer) bool { return r.Forget(shared) })
	}
}

// rerender tells the listeners of each policy that has a renderer for which forget returns true. The
// caller holds mu.
func (c *Catalog) rerender(forget func(*render.Renderer) bool) {
	for key, policy := range c.policies {
		for _, renderer := range policy.renderers {
			if forget(renderer) {
				c.inputChangedAt[key] = time.Now()
				c.notify(key, true)
			}
		}
	}
}

// SharedIn returns the shared Secrets and ConfigMaps of a namespace, in order.
func (c *Catalog) SharedIn(namespace string) []render.SharedKey { return c.shared.In(namespace) }
