package enroll

import (
	"context"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watchOnly is a client whose every watch is the one given.
type watchOnly struct {
	client.WithWatch

	events watch.Interface
}

func (c watchOnly) Watch(context.Context, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
	return c.events, nil
}

func TestNobodyWaitsForARequestThatWasDeleted(t *testing.T) {
	events, cr := watch.NewRaceFreeFake(), &cmapi.CertificateRequest{}
	events.Delete(cr)
	events.Stop()
	signer := &Signer{Client: watchOnly{events: events}}
	NewWithT(t).Expect(signer.await(t.Context(), cr)).Error().To(MatchError(ContainSubstring("deleted before it was signed")))
}
