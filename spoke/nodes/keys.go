package nodes

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
)

// The Secret with the master key, in the spoke's namespace. It is a stored format. If it is
// lost, another is made, and nodes that wait with an older version of a Secret keep their files.
const (
	masterKeyName                   = "hubward-node-key"
	masterKeyType corev1.SecretType = "hubward.dev/node-key"
	masterKeyData                   = "key"
)

func (r *reconciler) masterKeySecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.cluster.Namespace, Name: masterKeyName}, Type: masterKeyType}
}

// masterKey returns the cluster's key, and makes one if there is none.
func (r *reconciler) masterKey(ctx context.Context) (nodestate.MasterKey, error) {
	secret := r.masterKeySecret()
	err := r.cluster.GetClient().Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		err = r.cluster.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(secret), secret)
	}
	if apierrors.IsNotFound(err) {
		secret.Data = map[string][]byte{masterKeyData: []byte(rand.Text())}
		err = r.cluster.GetClient().Create(ctx, secret)
	}
	if err == nil && (secret.Type != masterKeyType || len(secret.Data[masterKeyData]) == 0) {
		err = errors.New("it holds no key of the spoke's; delete it, and another is made")
	}
	if err != nil {
		return nil, fmt.Errorf("keeping the Secret %s/%s: %w", r.cluster.Namespace, masterKeyName, err)
	}
	return secret.Data[masterKeyData], nil
}

func (r *reconciler) deleteMasterKey(ctx context.Context) error {
	secret := r.masterKeySecret()
	err := r.cluster.GetClient().Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if err == nil && secret.Type == masterKeyType {
		err = r.cluster.GetClient().Delete(ctx, secret, client.Preconditions{UID: &secret.UID})
	}
	if client.IgnoreNotFound(ignoreStale(err)) != nil {
		return fmt.Errorf("removing the Secret %s/%s: %w", r.cluster.Namespace, masterKeyName, err)
	}
	return nil
}

// agentSecret returns the data of the agents' Secret. What a pod from before decryptsLabel
// needs stays readable until the DaemonSet has replaced that pod. An agent cannot bring that
// about, since it may not write pods.
func (c *compilation) agentSecret(v *view) nodestate.AgentSecret {
	readable := sets.New[spokev1.ReferenceVersion]()
	for _, n := range v.nodes {
		if n.agent != nil && n.agent.DeletionTimestamp == nil && n.agent.Labels[decryptsLabel] == "" {
			// The NodeState may be paused, or not written yet, so its present entries count too.
			readable.Insert(nodestate.References(slices.Concat(n.entries(), c.entriesFor(n.Name)))...)
		}
	}
	secret := nodestate.AgentSecret{}
	for ref, data := range c.references {
		// With no key, the collector has only what was stored unencrypted.
		if readable.Has(ref) || c.masterKey == nil {
			secret.Put(ref, data)
		} else {
			secret.PutEncrypted(ref, data, c.masterKey.KeyOf(ref))
		}
	}
	return secret
}

// withKeys returns the spec that a node's NodeState should have. A paused one keeps all but its keys,
// since its agent could otherwise lose the content of the entries that it was paused with.
func (c *compilation) withKeys(ctx context.Context, n *nodeView, spec spokev1.NodeStateSpec) spokev1.NodeStateSpec {
	if n.state != nil && spokev1.IsPaused(n.state) {
		spec = n.state.Spec
	}
	spec.Keys = c.keysFor(ctx, n, spec.Entries)
	return spec
}

// keysFor returns the keys with which a node's agent opens the references of its entries.
func (c *compilation) keysFor(ctx context.Context, n *nodeView, entries []spokev1.NodeEntry) *spokev1.SealedKeys {
	if c.masterKey == nil || n.state == nil || len(n.state.Status.PublicKey) == 0 {
		return nil
	}
	keys, err := c.masterKey.SealKeys(entries, n.state.Status.PublicKey, n.state.Spec.Keys)
	if err != nil {
		// The agent writes its key again, and its entries say AwaitingSecrets until then.
		log.FromContext(ctx).Error(err, "The public key of a NodeState is not valid", "node", n.Name)
	}
	return keys
}
