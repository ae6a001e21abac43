package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	certmanagermeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// renewalGrace is how long cert-manager may take over a renewal that is due.
const renewalGrace = 10 * time.Minute

func (h hub) checkCertManager(ctx context.Context) (finding, error) {
	var (
		certificates certmanagerv1.CertificateList
		issuers      certmanagerv1.IssuerList
	)
	namespace := h.configMap.Namespace
	ours := []client.ListOption{client.InNamespace(namespace), client.MatchingLabels{"app.kubernetes.io/name": h.configMap.Name}}
	if err := cmp.Or(h.List(ctx, &certificates, ours...), h.List(ctx, &issuers, ours...)); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return fail("the cluster does not serve cert-manager.io/v1", "install cert-manager with its CRDs, and then run helm upgrade --reuse-values on the hub's release"), nil
	} else if err != nil {
		return finding{}, err
	}
	if len(certificates.Items) == 0 {
		return h.lacks("the gateway has no Certificate")
	}
	fix := "see that cert-manager's pods run, and: kubectl -n " + namespace + " describe certificates,certificaterequests,issuers"
	// An unapproved request also keeps the chart's Issuer from being ready, so it comes first.
	if request := h.unapprovedRequest(ctx, certificates.Items); request != nil {
		return fail(fmt.Sprintf("nothing has approved the CertificateRequest %s of %s", request.Name, request.Spec.Username),
			"under approver-policy, upgrade the hub chart with approverPolicy.create=true, and with that ServiceAccount in approverPolicy.certManager; otherwise "+fix), nil
	}
	for _, issuer := range issuers.Items {
		for _, c := range issuer.Status.Conditions {
			if c.Type == certmanagerv1.IssuerConditionReady && c.Status != certmanagermeta.ConditionTrue {
				return fail(fmt.Sprintf("the Issuer %s is not ready: %s", issuer.Name, c.Message), fix), nil
			}
		}
	}
	for _, certificate := range certificates.Items {
		if fault := certificateFault(certificate.Status); fault != "" {
			return fail(fmt.Sprintf("the Certificate %s %s", certificate.Name, fault), fix), nil
		}
	}
	return pass("the chart's certificates are issued, and none is overdue"), nil
}

// unapprovedRequest returns a request that keeps one of the Certificates from being issued, or nil. It only
// explains a fault, so the right to list requests is optional.
func (h hub) unapprovedRequest(ctx context.Context, certificates []certmanagerv1.Certificate) *certmanagerv1.CertificateRequest {
	var requests certmanagerv1.CertificateRequestList
	_ = h.List(ctx, &requests, client.InNamespace(h.configMap.Namespace))
	return firstUnapproved(requests.Items, certificates)
}

func firstUnapproved(requests []certmanagerv1.CertificateRequest, certificates []certmanagerv1.Certificate) *certmanagerv1.CertificateRequest {
	for _, request := range requests {
		holdsUp := func(c certmanagerv1.Certificate) bool {
			return metav1.IsControlledBy(&request, &c) && certificateFault(c.Status) != ""
		}
		if len(request.Status.Conditions) == 0 && slices.ContainsFunc(certificates, holdsUp) {
			return &request
		}
	}
	return nil
}

func certificateFault(status certmanagerv1.CertificateStatus) string {
	i := slices.IndexFunc(status.Conditions, func(c certmanagerv1.CertificateCondition) bool {
		return c.Type == certmanagerv1.CertificateConditionReady
	})
	switch {
	case i < 0:
		return "has not been seen by cert-manager"
	case status.Conditions[i].Status != certmanagermeta.ConditionTrue:
		return "is not ready: " + status.Conditions[i].Message
	case status.RenewalTime != nil && time.Since(status.RenewalTime.Time) > renewalGrace:
		return "was due for renewal at " + status.RenewalTime.UTC().Format(time.RFC3339)
	default:
		return ""
	}
}
