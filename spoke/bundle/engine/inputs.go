package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/fetch"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

func (r *reconciler) store() source.Store {
	return source.Store{Writer: r.cluster.GetClient(), API: r.cluster.GetAPIReader(), Namespace: r.cluster.Namespace}
}

// archive returns the bundle's chart or artifact, if it has one, and pins it in the inventory.
// The spoke stores that of a bundle from the hub. Any other bundle fetches for itself, once for a spec.
func (s *syncer) archive(ctx context.Context) ([]byte, error) {
	inv, ref := s.target.Inventory(), source.Of(s.bundle.GetBundleSpec())
	if ref == nil {
		inv.Source = inventory.Source{}
		return nil, nil
	}
	spec, err := names.DigestOfJSON(s.bundle.GetBundleSpec())
	if err != nil {
		return nil, err
	}
	if ref.Digest == "" && inv.Source.Spec == spec {
		ref.Digest = inv.Source.Digest
	}
	// Knowing a digest gives no right to an archive that another bundle has fetched.
	fromHub := s.isFromHub(s.bundle)
	archive, err := []byte(nil), source.ErrMissing
	if fromHub || (inv.Source.Address == ref.Address() && inv.Source.Digest == ref.Digest) {
		archive, err = s.store().Get(ctx, ref.Digest)
	}
	switch {
	case errors.Is(err, source.ErrMissing) && fromHub:
		return nil, problem.Waiting(reasons.SourcePending, "the cluster is receiving %s from the hub", ref.Address())
	case errors.Is(err, source.ErrMissing):
		archive, err = s.fetch(ctx, *ref)
	}
	if err != nil {
		return nil, err
	}
	inv.Source = inventory.Source{Address: ref.Address(), Digest: source.Digest(archive), Spec: spec}
	if fromHub {
		return archive, nil
	}
	return archive, s.target.Save(ctx)
}

func (s *syncer) fetch(ctx context.Context, ref source.Ref) (_ []byte, err error) {
	var opts fetch.Options
	if login := ref.CredentialsSecretRef; login != nil {
		if opts.Credentials, err = s.readSecret(ctx, "credentialsSecretRef", login.Name); err != nil {
			return nil, err
		}
	}
	archive, err := fetch.Archive(ctx, ref, opts)
	if err != nil {
		return nil, problem.Stalled(reasons.SourceFailed, "%w", err)
	}
	return archive, s.store().Put(ctx, archive)
}

// secretsOf returns the names of the Secrets that a bundle is rendered from.
func secretsOf(b spokev1.AnyBundle) (secrets []string) {
	for _, ref := range kinds.Named(kube.KindOf(b)).References(b) {
		secrets = append(secrets, *ref.Name)
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// secretVersions reads the cache, so a plan that is made afterwards has at least these versions.
func (s *syncer) secretVersions(ctx context.Context) (versions []spokev1.ReferenceVersion) {
	for _, name := range secretsOf(s.bundle) {
		if secret := secretMetadata(); s.cluster.GetClient().Get(ctx, client.ObjectKey{Namespace: s.secretsNamespace(s.bundle), Name: name}, secret) == nil {
			versions = append(versions, spokev1.ReferenceVersion{Kind: spokev1.SecretReference, Name: name, Version: secret.ResourceVersion})
		}
	}
	return versions
}

func (s *syncer) readSecret(ctx context.Context, field, name string) (*corev1.Secret, error) {
	secret, key := &corev1.Secret{}, client.ObjectKey{Namespace: s.secretsNamespace(s.bundle), Name: name}
	switch err := s.cluster.GetAPIReader().Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return nil, problem.Stalled(reasons.SecretMissing, "%s: the Secret %s does not exist", field, key)
	case err != nil:
		return nil, fmt.Errorf("reading the Secret %s: %w", key, err)
	case strings.HasPrefix(string(secret.Type), "hubward.dev/"):
		return nil, problem.Stalled(reasons.NotAllowed, "%s: the Secret %s is Hubward's own", field, key)
	}
	return secret, nil
}

func (s *syncer) valuesFrom(ctx context.Context) (files [][]byte, _ error) {
	for i, from := range s.bundle.GetBundleSpec().Chart.ValuesFrom {
		field := fmt.Sprintf("chart.valuesFrom[%d]", i)
		secret, err := s.readSecret(ctx, field, from.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		file, found := secret.Data[bundle.ValuesKey(from)]
		if !found {
			return nil, problem.Stalled(reasons.KeyMissing, "%s: the Secret has no key %s; add it, or set key", field, bundle.ValuesKey(from))
		}
		files = append(files, file)
	}
	return files, nil
}

// addSecrets adds the copies of the bundle's secrets. Where the source has a Secret of the same name, the
// copy takes its place, with its labels and annotations.
func (s *syncer) addSecrets(ctx context.Context, objects *apply.Objects) error {
	namespace := s.bundle.GetTargetNamespace()
	for i, ref := range s.bundle.GetBundleSpec().Secrets {
		secret, err := s.readSecret(ctx, fmt.Sprintf("secrets[%d]", i), ref.Name)
		if err != nil {
			return err
		}
		key := client.ObjectKey{Namespace: cmp.Or(ref.TargetNamespace, namespace), Name: cmp.Or(ref.TargetName, ref.Name)}
		if key == client.ObjectKeyFromObject(secret) {
			continue
		}
		meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
		objects.Rest = slices.DeleteFunc(objects.Rest, func(obj *bundle.Object) bool {
			same := obj.GetAPIVersion() == "v1" && obj.GetKind() == "Secret" && obj.GetName() == key.Name && cmp.Or(obj.GetNamespace(), namespace) == key.Namespace
			if same {
				meta.Labels, meta.Annotations = obj.GetLabels(), obj.GetAnnotations()
				// Delivery makes a Secret of an unusual type Opaque.
				if kind, _ := obj.Object["type"].(string); kind != "" {
					secret.Type = corev1.SecretType(kind)
				}
			}
			return same
		})
		// A Secret's type cannot change, and a copy holds nothing of its own.
		metav1.SetMetaDataAnnotation(&meta, spokev1.RecreateAnnotation, "true")
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Secret{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: meta, Type: secret.Type, Data: secret.Data,
		})
		if err != nil {
			return err
		}
		objects.Early = append(objects.Early, &bundle.Object{Object: fields})
	}
	return nil
}
