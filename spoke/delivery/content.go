package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// plainSecretTypes mean nothing to Kubernetes beyond a check of their keys.
// Any other type becomes Opaque, so that a hub can neither mint a token nor
// forge one of Hubward's own Secrets.
var plainSecretTypes = []corev1.SecretType{
	corev1.SecretTypeTLS, corev1.SecretTypeBasicAuth, corev1.SecretTypeSSHAuth,
	corev1.SecretTypeDockerConfigJson, corev1.SecretTypeDockercfg,
}

// content is an Apply as this cluster holds it. It is never modified.
type content struct {
	apply *linkv1.Apply

	// object has the spec, with its references pointing at the copies.
	object spokev1.Object

	// copies are the Secrets and ConfigMaps, without labels.
	copies []client.Object
}

// refusal is an Apply that the cluster does not accept.
type refusal struct {
	hash            uint64
	reason, message string
}

// admit returns the content of an Apply, or else why the cluster refuses it.
func (s *Store) admit(apply *linkv1.Apply) (*content, *refusal) {
	refuse := func(reason string, err error) (*content, *refusal) {
		return nil, &refusal{hash: apply.GetHash(), reason: reason, message: err.Error()}
	}
	key := wire.KeyOf(apply.GetKey())
	if err := cmp.Or(accepts(s.cluster.Settings.Accept, apply), s.cluster.Settings.Bundles.Check(key)); err != nil {
		return refuse(reasons.NotAccepted, err)
	}
	kind := kinds.Named(key.Kind)
	if kind == nil {
		return refuse(reasons.UpgradeSpoke, fmt.Errorf("this spoke does not know the kind %s; upgrade its chart", key.Kind))
	}
	c, err := render(kind, apply, s.cluster.Namespace)
	if errors.Is(err, kinds.ErrUnknownField) {
		return refuse(reasons.UpgradeSpoke, fmt.Errorf("%w; upgrade its chart", err))
	}
	if err != nil {
		return refuse(reasons.Invalid, err)
	}
	return c, nil
}

// accepts returns an error if the cluster's owner has ruled an Apply out. A bought
// namespace is its buyer's, and ensureNamespace proves that it is one.
func accepts(accept settings.Accept, apply *linkv1.Apply) error {
	key := wire.KeyOf(apply.GetKey())
	if key.Namespace == "" && len(apply.GetLocalReferences()) > 0 {
		return fmt.Errorf("a %s can have no local references", key.Kind)
	}
	err := accept.Check(key)
	if apply.GetContract() != "" {
		err = accept.Check(kinds.Key{Kind: key.Kind})
	}
	for _, ref := range apply.GetLocalReferences() {
		// Policies from several of the hub's namespaces meet in a bought one.
		if isCopyName(key.Kind, ref.GetName()) {
			return fmt.Errorf("the local reference %s has the name of a policy's copy", ref.GetName())
		}
		err = cmp.Or(err, accept.CheckLocalReference(ref.GetKind(), key.Namespace, ref.GetName()))
	}
	return err
}

var hashSuffix = regexp.MustCompile(`-[0-9a-f]{12}$`)

// isCopyName reports whether render could give a copy this name.
func isCopyName(kind, name string) bool {
	return strings.HasPrefix(name, strings.ToLower(kind)+"-") && hashSuffix.MatchString(name)
}

// render names the copies for this object alone, and rewrites every reference
// to them. The hub can therefore never point at a Secret that it did not send,
// but for the local references.
func render(kind *kinds.Kind, apply *linkv1.Apply, spokeNamespace string) (*content, error) {
	key := wire.KeyOf(apply.GetKey())
	if kind.Namespaced != (key.Namespace != "") {
		return nil, fmt.Errorf("%s has the wrong scope for its kind", key)
	}
	object, err := kind.Decode(apply.GetSpec())
	if err != nil {
		return nil, err
	}
	c := &content{apply: apply, object: object}

	type source struct{ kind, name string }
	copied := map[source]string{}
	for _, local := range apply.GetLocalReferences() {
		copied[source{local.GetKind(), local.GetName()}] = local.GetName()
	}
	for _, attachment := range apply.GetAttachments() {
		meta := metav1.ObjectMeta{
			Namespace: cmp.Or(key.Namespace, spokeNamespace),
			Name:      names.Child(key.Kind, key.Name, attachment.GetName()),
		}
		switch spokev1.ReferenceKind(attachment.GetKind()) {
		case spokev1.SecretReference:
			secret := &corev1.Secret{ObjectMeta: meta, Type: corev1.SecretType(attachment.GetType()), Data: attachment.GetData()}
			if !slices.Contains(plainSecretTypes, secret.Type) {
				secret.Type = corev1.SecretTypeOpaque
			}
			c.copies = append(c.copies, secret)
		case spokev1.ConfigMapReference:
			c.copies = append(c.copies, &corev1.ConfigMap{ObjectMeta: meta, Data: attachment.GetText(), BinaryData: attachment.GetData()})
		default:
			return nil, fmt.Errorf("%w: an attachment of kind %q", kinds.ErrUnknownField, attachment.GetKind())
		}
		copied[source{attachment.GetKind(), attachment.GetName()}] = meta.Name
	}
	for _, ref := range kind.References(object) {
		name, ok := copied[source{string(ref.Kind), *ref.Name}]
		if !ok {
			return nil, fmt.Errorf("%s names the %s %s, which the hub did not send", ref.Field, ref.Kind, *ref.Name)
		}
		*ref.Name = name
	}
	return c, nil
}

// hasCopy reports whether one of the copies has obj's kind and name. c may be
// nil.
func (c *content) hasCopy(obj client.Object) bool {
	return c != nil && slices.ContainsFunc(c.copies, func(own client.Object) bool {
		return own.GetNamespace() == obj.GetNamespace() && kube.Describe(own) == kube.Describe(obj)
	})
}
