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
