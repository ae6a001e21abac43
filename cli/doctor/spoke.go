package doctor

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wire"
)

// addHub is the fix where only the hub knows. An enrolled spoke records no event for an outage.
const addHub = "add --hub-context, to ask the hub"

type spoke struct {
	chart

	target   target
	settings settings.Settings

	// Several checks share these.
	identity func() (inspect.Identity, error)
	chain    func() ([]*x509.Certificate, error)
}

func spokeChecks(ctx context.Context, c chart, t target) []check {
	s := &spoke{chart: c, target: t}
	checks := []check{{"spoke/crds", s.checkCRDs}, {"spoke/rbac", s.checkRBAC}, {"spoke/controller", s.checkOwnController}, {"spoke/nodes", s.checkNodes}}
	var err error
	if s.settings, err = inspect.Settings(c.configMap); err == nil {
		checks = append(checks, check{"spoke/containerd", s.checkContainerd}, check{"spoke/startup-taint", s.checkStartupTaint})
	}
	if err != nil || s.settings.Hub.Address == "" {
		return append(checks, check{"spoke/connection", func(context.Context) (finding, error) {
			if s.settings.Left {
				return finding{Outcome: skipped, Message: "the cluster has left its fleet, and stands alone", Fix: "to join again, run hubward join"}, err
			}
			return skip("the chart names no hub: the cluster stands alone, or another spoke serves it"), err
		}})
	}
	s.identity = sync.OnceValues(func() (inspect.Identity, error) { return inspect.ReadIdentity(ctx, c, c.configMap.Namespace) })
	s.chain = sync.OnceValues(func() ([]*x509.Certificate, error) {
		return handshake(ctx, s.settings.Hub, s.pins())
	})
	checks = append(checks, check{"spoke/gateway", s.checkGateway}, check{"spoke/certificate-name", s.checkName},
		check{"spoke/identity", s.checkIdentity}, check{"spoke/connection", s.checkConnection})
	if t.Hub != nil {
		checks = append(checks, check{"spoke/clock", func(ctx context.Context) (finding, error) {
			return server{t.Config}.checkClockAgainst(ctx, server{t.HubConfig})
		}})
	}
	return checks
}

// pins returns the pins of the CAs that the spoke trusts. That is the chart's pin until
// the hub has sent a list.
func (s *spoke) pins() []string {
	if id, err := s.identity(); err == nil && id.CAPin == s.settings.Hub.CAPin && len(id.CAs) > 0 {
		return wire.CAPins(id.CAs)
	}
	return []string{s.settings.Hub.CAPin}
}

func (s *spoke) checkOwnController(ctx context.Context) (finding, error) {
	if err := s.Get(ctx, s.key(), &appsv1.Deployment{}); apierrors.IsNotFound(err) {
		return warn("no spoke runs here", "none, if another cluster's spoke serves this one; otherwise run helm upgrade --reuse-values --set controller.enabled=true"), nil
	}
	return s.checkController(ctx)
}

func (s *spoke) checkGateway(ctx context.Context) (finding, error) {
	hub := s.settings.Hub
	if inCluster(hub.Address) {
		return skip(hub.Address + " is known only inside the cluster"), nil
	}
	chain, err := s.chain()
	if err != nil {
		connection, unknown := s.checkConnection(ctx)
		found := unreachable(hub.Address, err, unknown == nil && connection.Outcome == passed)
		if connection.Outcome == skipped {
			found.Fix = "if only clusters are meant to reach it, " + addHub + "; otherwise " + found.Fix
		}
		return found, nil
	}
	_, err = s.identity() // Without it, the pins may be out of date.
	cas := slices.DeleteFunc(slices.Clone(chain[1:]), func(c *x509.Certificate) bool { return !slices.Contains(s.pins(), wire.CAPin(c)) })
	return evaluateChain(hub.Address, chain, cas), err
}

func (s *spoke) checkName(context.Context) (finding, error) {
	if !inCluster(s.settings.Hub.Address) {
		if chain, err := s.chain(); err == nil {
			return evaluateName(chain[0], expectedName(s.settings.Hub)), nil
		}
	}
	return skip("this machine has not seen the gateway's certificate"), nil
}

func (s *spoke) checkIdentity(context.Context) (finding, error) {
	const rejoin = "see spoke/connection; hubward join makes a new token"
	id, err := s.identity()
	switch certificate := id.Certificate; {
	case err != nil:
		return finding{}, err
	case certificate == nil:
		return fail("the cluster has not enrolled", rejoin), nil
	case certificate.Subject.CommonName != s.settings.ClusterName:
		return fail(fmt.Sprintf("its certificate is for %s, and clusterName is %s", certificate.Subject.CommonName, s.settings.ClusterName), "correct clusterName, or "+rejoin), nil
	case time.Now().After(certificate.NotAfter):
		return fail("its certificate expired at "+certificate.NotAfter.Format(time.RFC3339), "let it reach the hub, which renews it with no token"), nil
	default:
		return pass("%s has a certificate until %s", s.settings.ClusterName, certificate.NotAfter.Format(time.RFC3339)), nil
	}
}

// checkConnection prefers the Spoke's status on the hub, because the spoke's event about
// an error outlasts the error.
func (s *spoke) checkConnection(ctx context.Context) (finding, error) {
	id, err := s.identity()
	if err != nil {
		return finding{}, err
	}
	lastError, err := inspect.LastConnectionError(ctx, s, s.configMap)
	if err != nil {
		return finding{}, err
	}
	switch {
	case s.target.Hub != nil:
		return s.askHub(ctx, id, lastError)
	case lastError == "":
		return finding{Outcome: skipped, Message: "the spoke has no complaint, but only the hub knows", Fix: addHub}, nil
	case id.Certificate == nil:
		return fail("the spoke says: "+lastError, "do as that says, or run hubward join again"), nil
	default:
		return warn("within the last hour, the spoke said: "+lastError, addHub), nil
	}
}

func (s *spoke) askHub(ctx context.Context, id inspect.Identity, lastError string) (finding, error) {
	name, known := s.settings.ClusterName, &hubv1.Spoke{}
	if lastError != "" {
		lastError = "; the spoke says: " + lastError
	}
	if hub, err := s.target.Hub.Liveness.Check(ctx); err != nil || hub.Stopped() {
		return fail(hub.Message+lastError, hub.Fix), err
	}
	err := s.target.Hub.Get(ctx, client.ObjectKey{Name: name}, known)
	switch c := meta.FindStatusCondition(known.Status.Conditions, hubv1.ConnectedCondition); {
	case client.IgnoreNotFound(err) != nil:
		return finding{}, err
	case known.Annotations[hubv1.KeyAnnotation] == "":
		return fail("no cluster has enrolled with the hub as "+name+lastError, "run hubward join"), nil
	case !id.PinnedBy(known):
		return fail("the hub knows "+name+" by another key"+lastError, "run hubward join with another name, or with --replace if this cluster was rebuilt"), nil
	case c == nil:
		return fail("the hub has given its Spoke no status"+lastError, "run hubward doctor against the hub"), nil
	case known.Spec.Revoked:
		return fail("the hub has revoked "+name, "if it is to come back, run against the hub: hubward revoke --undo "+name), nil
	case !meta.IsStatusConditionTrue(known.Status.Conditions, c.Type):
		return fail("the hub says: "+c.Message+lastError, fmt.Sprintf("mend the other failures, or see: kubectl -n %s logs deployment/%s", s.key().Namespace, s.key().Name)), nil
	default:
		return pass("the hub has %s connected", name), nil
	}
}
