package enroll

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/internal/fleet/labelrecord"
)

// pin records the request's key on the Spoke, which it creates if spoke is nil.
func (s *Service) pin(ctx context.Context, spoke *hubv1.Spoke, token *hubv1.JoinToken, req request) error {
	exists := spoke != nil
	if !exists {
		spoke = &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: req.name}}
	}
	before := spoke.DeepCopy()
	metav1.SetMetaDataAnnotation(&spoke.ObjectMeta, hubv1.KeyAnnotation, req.key)
	metav1.SetMetaDataAnnotation(&spoke.ObjectMeta, hubv1.JoinTokenAnnotation, tokenID(token))
	for key, value := range token.Spec.Labels {
		if !metav1.HasLabel(spoke.ObjectMeta, key) {
			metav1.SetMetaDataLabel(&spoke.ObjectMeta, key, string(value))
		}
	}
	metav1.SetMetaDataAnnotation(&spoke.ObjectMeta, hubv1.JoinedAtAnnotation, time.Now().UTC().Format(time.RFC3339))
	if _, checked := labelrecord.Of(spoke); !checked {
		labelrecord.Record{Checked: spoke.Labels}.Set(spoke)
	}
	var err error
	if exists {
		err = s.API.Patch(ctx, spoke, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	} else {
		err = s.API.Create(ctx, spoke)
	}
	if err != nil {
		return fmt.Errorf("pinning the key on the Spoke: %w", err)
	}
	s.Events.Record(spoke, announce.Enrolled, "pinned the cluster's key, with the JoinToken "+token.Name)
	return nil
}

// getSpoke returns nil if there is none.
func getSpoke(ctx context.Context, reader client.Reader, name string) (*hubv1.Spoke, error) {
	spoke := &hubv1.Spoke{}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, spoke); err != nil {
		return nil, client.IgnoreNotFound(fmt.Errorf("reading the Spoke: %w", err))
	}
	return spoke, nil
}
