package delivery

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// A record is a Secret that holds the last Apply for one key, as protobuf. It
// is a stored format.
const (
	recordType = corev1.SecretType(spokev1.RecordSecretType)
	recordKey  = "apply"
)

func (s *syncer) emptyRecord() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: s.key.RecordName()}, Type: recordType}
}

// writeRecord comes before any other write, or a crash in between would have
// the older record undo the newer object.
func (s *syncer) writeRecord(ctx context.Context, apply *linkv1.Apply) error {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(apply)
	if err != nil {
		return fmt.Errorf("encoding the record: %w", err)
	}
	record := s.emptyRecord()
	return s.ensure(ctx, record, func() error {
		record.Data = map[string][]byte{recordKey: data}
		return nil
	})
}

func (s *syncer) deleteRecord(ctx context.Context) error {
	s.history.recorded = nil
	record := s.emptyRecord()
	if err := s.cluster.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(record), record); err != nil {
		return client.IgnoreNotFound(err)
	}
	return s.delete(ctx, record)
}

func readRecord(record *corev1.Secret) (*linkv1.Apply, error) {
	apply := &linkv1.Apply{}
	if err := proto.Unmarshal(record.Data[recordKey], apply); err != nil {
		return nil, fmt.Errorf("decoding the record %s: %w", record.Name, err)
	}
	if apply.GetKey() == nil {
		return nil, fmt.Errorf("the record %s is empty", record.Name)
	}
	return apply, nil
}
