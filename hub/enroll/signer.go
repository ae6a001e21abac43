package enroll

import (
	"context"
	"errors"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/names"
)

const (
	signTimeout    = 30 * time.Second
	cleanUpTimeout = 5 * time.Second
)

// Signer has cert-manager sign client certificates.
type Signer struct {
	Client    client.WithWatch
	Namespace string
	Issuer    cmmeta.IssuerReference
	Duration  time.Duration
}

// sign returns a PEM certificate, and leaves no CertificateRequest behind.
func (s *Signer) sign(ctx context.Context, req request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()

	// The name is derived from the key, so the spoke's next attempt deletes a request that a crashed
	// hub left.
	cr := &cmapi.CertificateRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.Child("spoke", req.name, req.key)},
		Spec: cmapi.CertificateRequestSpec{
			Request:   req.pem,
			IssuerRef: s.Issuer,
			Duration:  &metav1.Duration{Duration: s.Duration},
			Usages:    []cmapi.KeyUsage{cmapi.UsageDigitalSignature, cmapi.UsageClientAuth},
		},
	}
	err := s.Client.Create(ctx, cr)
	if apierrors.IsAlreadyExists(err) {
		s.delete(ctx, cr)
		err = s.Client.Create(ctx, cr)
	}
	if err != nil {
		return nil, fmt.Errorf("making a CertificateRequest: %w", err)
	}
	defer s.delete(ctx, cr)
	return s.await(ctx, cr)
}

func (s *Signer) await(ctx context.Context, cr *cmapi.CertificateRequest) ([]byte, error) {
	watcher, err := s.Client.Watch(ctx, &cmapi.CertificateRequestList{},
		client.InNamespace(cr.Namespace), client.MatchingFields{metav1.ObjectNameField: cr.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: cr.ResourceVersion}})
	if err != nil {
		return nil, fmt.Errorf("watching the CertificateRequest: %w", err)
	}
	defer watcher.Stop()

	var progress string
	for event := range watcher.ResultChan() {
		current, ok := event.Object.(*cmapi.CertificateRequest)
		if !ok {
			break
		}
		if len(current.Status.Certificate) > 0 {
			return current.Status.Certificate, nil
		}
		// The clean-up of an abandoned attempt may delete the request of the next one.
		if event.Type == watch.Deleted {
			return nil, errors.New("the CertificateRequest was deleted before it was signed")
		}
		for _, condition := range current.Status.Conditions {
			switch {
			case isFinal(condition):
				return nil, errors.New("cert-manager will not sign the request: " + condition.Message)
			case condition.Type != cmapi.CertificateRequestConditionApproved:
				progress = condition.Message
			case len(current.Status.Conditions) == 1:
				progress = "it is approved, but no issuer has looked at it; is cert-manager running?"
			}
		}
	}
	if progress == "" {
		progress = s.whyUnapproved() // cert-manager writes nothing to a request until it is approved.
	}
	return nil, fmt.Errorf("the %s %q has not signed the request in time: %s", s.Issuer.Kind, s.Issuer.Name, progress)
}

func (s *Signer) whyUnapproved() string {
	if _, err := s.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: "policy.cert-manager.io", Kind: "CertificateRequestPolicy"}); err != nil {
		return "nothing has approved it; is cert-manager running, and may its approver approve for this issuer?"
	}
	return "approver-policy has not approved it; see that it runs, and upgrade the hub chart with approverPolicy.create=true, which adds the CertificateRequestPolicy hubward-spokes"
}

func isFinal(c cmapi.CertificateRequestCondition) bool {
	if c.Type == cmapi.CertificateRequestConditionDenied || c.Type == cmapi.CertificateRequestConditionInvalidRequest {
		return c.Status == cmmeta.ConditionTrue
	}
	return c.Reason == cmapi.CertificateRequestReasonFailed
}

func (s *Signer) delete(ctx context.Context, cr *cmapi.CertificateRequest) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	if err := s.Client.Delete(ctx, cr); client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "Could not delete a CertificateRequest", "name", cr.Name)
	}
}
