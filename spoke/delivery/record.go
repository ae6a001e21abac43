package delivery

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// A record is the last Apply for one key, as protobuf. It is in a batch, or in a Secret of
// its own, which outranks a batch. It is a stored format.
const (
	recordType = corev1.SecretType(spokev1.RecordSecretType)
	recordKey  = "apply"
)

// maxCarriedBytes bounds what a record adds to its object.
const maxCarriedBytes = 8 << 10

func (s *syncer) emptyRecord() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: s.key.RecordName()}, Type: recordType}
}

// record comes before any other write. Only an object that is about to be created for the first
// time may carry its record, and have that stored later. If a change did so, and the object were
// deleted after a crash, the older record would bring back the older version.
func (s *syncer) record(ctx context.Context, want *content, creating bool) error {
	s.writing = want
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(want.apply)
	if err != nil {
		return fmt.Errorf("encoding the record: %w", err)
	}
	switch own := s.hasOwnRecord(ctx); {
	case !own && s.batches.has(s.key, data):
	case !own && creating && s.history.recorded == nil && s.canCarry(want, data):
		err = s.batches.add(ctx, s.key, data)
	default:
		return s.writeOwnRecord(ctx, want, data)
	}
	if err == nil {
		s.history.recorded = want
	}
	return err
}

// canCarry is false if the record has Secrets in it. It is false for a bundle too, because the
// engine takes the deletion of one without a record for a withdrawal.
func (s *syncer) canCarry(want *content, record []byte) bool {
	return len(want.copies) == 0 && !s.kind.IsBundle && len(record) <= maxCarriedBytes
}

func (s *syncer) hasOwnRecord(ctx context.Context) bool {
	record := s.emptyRecord()
	return s.history.ownRecord || !apierrors.IsNotFound(s.cluster.GetClient().Get(ctx, client.ObjectKeyFromObject(record), record, client.UnsafeDisableDeepCopy))
}

func (s *syncer) writeOwnRecord(ctx context.Context, want *content, data []byte) error {
	s.history.ownRecord = true
	record := s.emptyRecord()
	if err := s.ensure(ctx, record, func() error {
		record.Data = map[string][]byte{recordKey: data}
		return nil
	}); err != nil {
		return err
	}
	s.history.recorded = want
	return s.batches.remove(ctx, s.key)
}

// deleteRecord takes the record out of its batch first, since that one may be older.
func (s *syncer) deleteRecord(ctx context.Context) error {
	if err := s.batches.remove(ctx, s.key); err != nil {
		return err
	}
	s.history.recorded = nil
	record := s.emptyRecord()
	if err := s.cluster.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(record), record); err != nil {
		return client.IgnoreNotFound(err)
	}
	return s.delete(ctx, record)
}

func decodeRecord(data []byte) (kinds.Key, *linkv1.Apply, error) {
	apply := &linkv1.Apply{}
	if err := proto.Unmarshal(data, apply); err != nil {
		return kinds.Key{}, nil, err
	}
	if apply.GetKey() == nil {
		return kinds.Key{}, nil, errors.New("it is empty")
	}
	return wire.KeyOf(apply.GetKey()), apply, nil
}
