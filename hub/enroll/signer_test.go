package enroll

import (
	"context"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watchOnly is a client whose every watch is the one given.
type watchOnly struct {
	client.WithWatch

	events watch.Interface
	kinds  meta.RESTMapper
}

func (c watchOnly) RESTMapper() meta.RESTMapper { return c.kinds }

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

func TestAnUnsignedRequestNamesWhoHasYetToAct(t *testing.T) {
	approverPolicy := schema.GroupVersion{Group: "policy.cert-manager.io", Version: "v1alpha1"}
	with, without := meta.NewDefaultRESTMapper([]schema.GroupVersion{approverPolicy}), meta.NewDefaultRESTMapper(nil)
	with.Add(approverPolicy.WithKind("CertificateRequestPolicy"), meta.RESTScopeRoot)
	approved := cmapi.CertificateRequestCondition{Type: cmapi.CertificateRequestConditionApproved, Status: cmmeta.ConditionTrue, Message: "by a policy"}
	pending := cmapi.CertificateRequestCondition{Type: cmapi.CertificateRequestConditionReady, Status: cmmeta.ConditionFalse, Message: "the issuer is not ready"}
	for want, c := range map[string]struct {
		kinds      meta.RESTMapper
		conditions []cmapi.CertificateRequestCondition
	}{
		"approver-policy has not approved it":              {with, nil},
		"nothing has approved it; is cert-manager running": {without, nil},
		"it is approved, but no issuer has looked at it":   {with, []cmapi.CertificateRequestCondition{approved}},
		"the issuer is not ready":                          {with, []cmapi.CertificateRequestCondition{pending, approved}},
	} {
		events, cr := watch.NewRaceFreeFake(), &cmapi.CertificateRequest{Status: cmapi.CertificateRequestStatus{Conditions: c.conditions}}
		events.Modify(cr)
		events.Stop()
		signer := &Signer{Client: watchOnly{events: events, kinds: c.kinds}}
		NewWithT(t).Expect(signer.await(t.Context(), cr)).Error().To(MatchError(ContainSubstring(want)))
	}
}
