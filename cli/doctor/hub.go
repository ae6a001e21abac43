package doctor

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

type hub struct {
	chart

	target   target
	liveness *liveness.Checker
}

func hubChecks(c chart, t target, checker *liveness.Checker) []check {
	h := hub{c, t, checker}
	return []check{
		{"hub/crds", h.checkCRDs},
		{"hub/rbac", h.checkRBAC},
		{"hub/cert-manager", h.checkCertManager},
		{"hub/controller", h.checkReplicas},
		{"hub/gateway", h.checkGateway},
		{"hub/certificate-name", h.checkName},
		{"hub/spokes", h.checkSpokes},
		{"hub/access", t.checkAccess},
	}
}

// checkAccess also matters to those who never use access: while an aggregated API is down, no namespace can be deleted.
func (t target) checkAccess(ctx context.Context) (finding, error) {
	const apiService = "apiservice v1alpha1.access.hubward.dev"
	switch err := remote.CheckAccess(ctx, t.Config); {
	case errors.Is(err, remote.ErrOff):
		return pass("access to clusters is off"), nil
	case apierrors.IsServiceUnavailable(err):
		return fail("the API server cannot reach the hub's API for access to clusters, and deletes no namespace until it can",
			"kubectl describe "+apiService+" has the cause; if the hub is gone for good, run: kubectl delete "+apiService), nil
	default:
		return pass("the API server reaches the hub's API for access to clusters"), err
	}
}

// removedHubChecks is for a cluster without the hub's chart. If it has the hub's CRDs,
// it was a hub, and its Spokes and policies still look as they did then.
func removedHubChecks(ctx context.Context, c client.Client, t target) []check {
	if _, err := c.IsObjectNamespaced(&hubv1.Spoke{}); err != nil {
		return nil
	}
	var status liveness.Status
	checker, err := liveness.NewChecker(t.Config, "")
	if err == nil {
		status, err = checker.Check(ctx)
	}
	if err == nil && !status.Stopped() {
		return nil
	}
	return []check{{"hub/controller", func(ctx context.Context) (finding, error) {
		if err != nil {
			return finding{}, err
		}
		// An uninstall removes the ClusterRoleBinding. If that remains, the namespace was deleted,
		// probably by mistake.
		bound, err := kube.ChartNamespace(ctx, c, names.Hub)
		if bound == "" {
			return warn(status.Message, status.Fix), err
		}
		return fail(status.Message, status.Fix), nil
	}}, {"hub/access", t.checkAccess}}
}

// checkReplicas checks the Deployment and the replicas' Leases, so it also finds pods that
// are ready but hang.
func (h hub) checkReplicas(ctx context.Context) (finding, error) {
	status, err := h.liveness.Check(ctx)
	if err != nil {
		return finding{}, err
	}
	finding, err := h.checkController(ctx)
	switch {
	case !status.Stopped():
		return finding, err
	case finding.Outcome == failed && !status.Lasting:
		return fail(status.Message+"; "+finding.Message, finding.Fix), nil
	default:
		return fail(status.Message, status.Fix), nil
	}
}

// certificates returns what one key of the gateway's Secret holds.
func (h hub) certificates(ctx context.Context, key string) ([]*x509.Certificate, error) {
	secret := &corev1.Secret{}
	if err := h.Get(ctx, client.ObjectKey{Namespace: h.configMap.Namespace, Name: names.GatewaySecret}, secret); err != nil {
		return nil, err
	}
	certificates, err := certutil.ParseCertsPEM(secret.Data[key])
	if err != nil {
		return nil, fmt.Errorf("reading %s of the Secret %s, which the issuer must provide: %w", key, secret.Name, err)
	}
	return certificates, nil
}

// checkGateway dials as a new spoke would be told to.
func (h hub) checkGateway(ctx context.Context) (finding, error) {
	cas, err := h.certificates(ctx, "ca.crt")
	if err != nil {
		return finding{}, err
	}
	gateway, err := inspect.FindGateway(ctx, h, h.configMap.Namespace, "")
	if err != nil {
		return warn("the hub does not know its address: "+err.Error(), "set the hub chart's gateway.address, or give --address to each hubward join"), nil //nolint:nilerr // It is the finding.
	}
	if inCluster(gateway.Address) {
		return skip(gateway.Address + " is known only inside the cluster"), nil
	}
	chain, err := handshake(ctx, gateway, wire.CAPins(cas))
	if err != nil {
		// With no controller, the Spokes' status is old.
		connected, _, _ := h.spokes(ctx)
		controller, unknown := h.checkReplicas(ctx)
		return unreachable(gateway.Address, err, connected > 0 && unknown == nil && controller.Outcome == passed), nil
	}
	return evaluateChain(gateway.Address, chain, cas), nil
}

func (h hub) checkName(ctx context.Context) (finding, error) {
	serving, err := h.certificates(ctx, corev1.TLSCertKey)
	if err != nil {
		return finding{}, err
	}
	name := h.configMap.Data["serverName"]
	if gateway, err := inspect.FindGateway(ctx, h, h.configMap.Namespace, ""); err == nil {
		name = expectedName(gateway)
	}
	return evaluateName(serving[0], name), nil
}

// spokes counts the connected Spokes, and names the others unless they are revoked or have
// never enrolled.
func (h hub) spokes(ctx context.Context) (connected int, away []string, _ error) {
	var spokes hubv1.SpokeList
	err := h.List(ctx, &spokes)
	for _, spoke := range spokes.Items {
		if meta.IsStatusConditionTrue(spoke.Status.Conditions, hubv1.ConnectedCondition) {
			connected++
		} else if !spoke.Spec.Revoked && spoke.Annotations[hubv1.KeyAnnotation] != "" {
			away = append(away, spoke.Name)
		}
	}
	return connected, away, err
}

func (h hub) checkSpokes(ctx context.Context) (finding, error) {
	if status, err := h.liveness.Check(ctx); err != nil || status.Stopped() {
		return skip("no replica of the hub is running, so the Spokes' status is out of date"), err
	}
	connected, away, err := h.spokes(ctx)
	if len(away) > 0 {
		return warn("not connected: "+text.Some(away, maxListed), "see hubward describe spoke "+away[0]+", and run hubward doctor against that cluster"), nil
	}
	return pass("%d connected", connected), err
}
