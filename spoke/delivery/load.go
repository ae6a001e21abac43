package delivery

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// load creates an entry for each record and each delivered object.
func (s *Store) load(ctx context.Context) error {
	var system corev1.Namespace
	if err := s.cluster.GetClient().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return fmt.Errorf("identifying the cluster: %w", err)
	}
	own, err := s.loadSecrets(ctx)
	if err != nil {
		return err
	}
	intents := map[kinds.Key]intent{}
	for _, kind := range kinds.All {
		objects, err := kind.List(ctx, s.cluster.GetClient(), client.UnsafeDisableDeepCopy)
		if err != nil {
			return err
		}
		for _, obj := range objects {
			if key, _ := deliveredAs(obj); key == kind.Key(obj) {
				intents[key] = intent{}
				s.batches.loadCarried(key, obj)
			}
		}
	}
	recorded := func(key kinds.Key, apply *linkv1.Apply) {
		content, refused := s.admit(apply)
		intents[key] = intent{content: content, refused: refused}
	}
	for _, b := range s.batches.all() {
		for _, record := range b.records {
			if key, apply, err := decodeRecord(record); err == nil {
				recorded(key, apply)
			}
		}
	}
	for key, apply := range own {
		recorded(key, apply)
	}

	s.clusterID, s.standsAlone = system.UID, len(intents) > 0 || s.cluster.Settings.Hub.Address == ""
	for key, found := range intents {
		s.entries[key] = &entry{intent: found, history: history{recorded: found.content}}
		s.unreconciled.Insert(key)
		s.enqueue(key)
	}
	return nil
}

// loadSecrets loads the batches, and returns the records that have a Secret of their own. A cluster
// that no longer has a hub ignores its records, so its objects become its own.
func (s *Store) loadSecrets(ctx context.Context) (map[kinds.Key]*linkv1.Apply, error) {
	if s.cluster.Settings.Hub.Address == "" {
		return nil, nil
	}
	var secrets corev1.SecretList
	if err := s.cluster.GetClient().List(ctx, &secrets, client.InNamespace(s.cluster.Namespace)); err != nil {
		return nil, fmt.Errorf("listing the records: %w", err)
	}
	own := map[kinds.Key]*linkv1.Apply{}
	for i := range secrets.Items {
		secret := &secrets.Items[i]
		if secret.Type != recordType || s.batches.load(secret) {
			continue
		}
		if key, apply, err := decodeRecord(secret.Data[recordKey]); err != nil {
			log.FromContext(ctx).Error(err, "Cannot read a record; keeping its object as it is until the hub sends it again", "secret", secret.Name)
		} else if key.RecordName() == secret.Name {
			own[key] = apply
		}
	}
	return own, nil
}
