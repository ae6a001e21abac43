package nodes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/nodestate"
)

// maxAgentSecretBytes leaves room in the agent's Secret for its pull credentials, and for encryption.
const maxAgentSecretBytes = corev1.MaxSecretSize - 64<<10

// referenceData is the content of Secrets and ConfigMaps.
type referenceData map[spokev1.ReferenceVersion]map[string][]byte

// referenceCollector gathers the Secrets and ConfigMaps that nodes need.
type referenceCollector struct {
	reader    client.Reader
	namespace string

	// collected is what has been gathered, and measured is the same in the form that is limited in size.
	collected referenceData
	measured  nodestate.AgentSecret

	// masterKey is nil if no config has references, or if keyErr is set.
	masterKey nodestate.MasterKey
	keyErr    error
}

// newReferenceCollector begins with every version that a NodeState names now. A node keeps
// its entry while the source is broken, and needs the old content for repairs.
func (r *reconciler) newReferenceCollector(ctx context.Context, v *view, configs []*config) (*referenceCollector, error) {
	c := &referenceCollector{reader: r.cluster.GetClient(), namespace: r.cluster.Namespace, collected: referenceData{}, measured: nodestate.AgentSecret{}}
	stored := &corev1.Secret{}
	if err := c.reader.Get(ctx, client.ObjectKey{Namespace: names.Agent, Name: names.Agent}, stored); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the agent's Secret: %w", err)
	}
	inUse := sets.New[spokev1.ReferenceVersion]()
	for _, n := range v.nodes {
		for _, entry := range n.entries() {
			inUse.Insert(entry.References...)
		}
	}
	hasReferences := func(cfg *config) bool { return len(kinds.Named(cfg.source.Kind).References(cfg.object)) > 0 }
	if len(inUse) > 0 || slices.ContainsFunc(configs, hasReferences) {
		c.masterKey, c.keyErr = r.masterKey(ctx)
	}
	for ref := range inUse {
		if data, ok := nodestate.AgentSecret(stored.Data).Get(ref, c.masterKey.KeyOf(ref)); ok {
			c.collected[ref] = data
			c.measured.Put(ref, data)
		}
	}
	return c, nil
}

// collect adds what a config refers to, and notes the versions in it. It adds
// nothing if it returns a fault.
func (c *referenceCollector) collect(ctx context.Context, cfg *config) (*Fault, error) {
	var fault *Fault
	added, gathered := nodestate.AgentSecret{}, referenceData{}
	for _, ref := range kinds.Named(cfg.source.Kind).References(cfg.object) {
		obj, data, err := c.read(ctx, ref)
		if apierrors.IsNotFound(err) {
			fault = Failed(reasons.ReferenceMissing, "spec.%s: the %s %s/%s does not exist", ref.Field, ref.Kind, c.namespace, *ref.Name)
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reading the %s %s: %w", ref.Kind, *ref.Name, err)
		}
		if isOwnSecret(obj) {
			fault = Failed(reasons.ReferenceForbidden, "spec.%s: the Secret %s is the spoke's own, and never goes to a node", ref.Field, *ref.Name)
			continue
		}
		version := spokev1.ReferenceVersion{Kind: ref.Kind, Name: *ref.Name, Version: obj.GetResourceVersion()}
		if !slices.Contains(cfg.references, version) {
			cfg.references = append(cfg.references, version)
			added.Put(version, data)
			gathered[version] = data
		}
	}
	if fault != nil || len(added) == 0 {
		return fault, nil
	}
	if c.keyErr != nil {
		return Failed(reasons.WriteFailed, "%v", c.keyErr), nil //nolint:nilerr // Only this config fails, and the reconcile returns the error at its end.
	}
	if c.measured.SizeWith(added) > maxAgentSecretBytes {
		return Failed(reasons.ReferencesTooLarge, "the CAs, certificates and credentials of this cluster's %ss exceed 960 KiB together; share or trim them", cfg.source.Kind), nil
	}
	maps.Copy(c.measured, added)
	maps.Copy(c.collected, gathered)
	return nil, nil
}

func (c *referenceCollector) read(ctx context.Context, ref kinds.Reference) (client.Object, map[string][]byte, error) {
	key := client.ObjectKey{Namespace: c.namespace, Name: *ref.Name}
	if ref.Kind == spokev1.SecretReference {
		secret := &corev1.Secret{}
		err := c.reader.Get(ctx, key, secret)
		return secret, secret.Data, err
	}
	configMap := &corev1.ConfigMap{}
	err := c.reader.Get(ctx, key, configMap)
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for name, value := range configMap.Data {
		data[name] = []byte(value)
	}
	return configMap, data, err
}

// isOwnSecret recognises the cluster's identity and records, which a stolen
// agent token must not be able to read.
func isOwnSecret(obj client.Object) bool {
	secret, ok := obj.(*corev1.Secret)
	return ok && strings.HasPrefix(string(secret.Type), "hubward.dev/")
}
