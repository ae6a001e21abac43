package inspect

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wire"
)

// ErrUnpublished means that no leader of the hub has written the CA to its ConfigMap yet.
var ErrUnpublished = errors.New("the hub has not published its CA")

// FindGateway reads from the hub chart's objects how a spoke finds and recognises the
// hub. address, if not empty, overrides what they say. ServerName stays empty if the
// certificate is valid for the address.
func FindGateway(ctx context.Context, hub client.Reader, namespace, address string) (settings.Hub, error) {
	configMap := &corev1.ConfigMap{}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.HubConfigMap}, configMap); apierrors.IsForbidden(err) {
		return settings.Hub{}, fmt.Errorf("reading the gateway's address; ask for the right to get the ConfigMap %s/%s: %w", namespace, names.HubConfigMap, err)
	} else if err != nil {
		return settings.Hub{}, fmt.Errorf("finding the hub chart in the namespace %s; name another with --namespace: %w", namespace, err)
	}
	ca, serving, err := gatewayCertificates(configMap)
	if err != nil {
		return settings.Hub{}, err
	}

	g := settings.Hub{Address: cmp.Or(address, configMap.Data["address"]), CAPin: wire.CAPin(ca)}
	if g.Address == "" {
		if g.Address, err = loadBalancerAddress(ctx, hub, namespace); err != nil {
			return settings.Hub{}, err
		}
	}
	host, _, err := net.SplitHostPort(g.Address)
	if err != nil {
		return settings.Hub{}, fmt.Errorf("the gateway's address must be host:port: %w", err)
	}
	if serving.VerifyHostname(host) != nil {
		g.ServerName = configMap.Data["serverName"]
	}
	return g, nil
}

// gatewayCertificates returns what the hub has published in its ConfigMap.
func gatewayCertificates(configMap *corev1.ConfigMap) (ca, serving *x509.Certificate, _ error) {
	if configMap.Data["ca.crt"] == "" {
		return nil, nil, fmt.Errorf("%w; see whether it runs with kubectl -n %s get pods,certificates", ErrUnpublished, configMap.Namespace)
	}
	cas, err := certutil.ParseCertsPEM([]byte(configMap.Data["ca.crt"]))
	if err != nil {
		return nil, nil, fmt.Errorf("reading ca.crt of the ConfigMap %s: %w", configMap.Name, err)
	}
	chain, err := certutil.ParseCertsPEM([]byte(configMap.Data[corev1.TLSCertKey]))
	if err != nil {
		return nil, nil, fmt.Errorf("reading tls.crt of the ConfigMap %s: %w", configMap.Name, err)
	}
	return cas[0], chain[0], nil
}

func loadBalancerAddress(ctx context.Context, hub client.Reader, namespace string) (string, error) {
	service := &corev1.Service{}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.GatewayService}, service); err != nil {
		return "", fmt.Errorf("reading the gateway's Service: %w", err)
	}
	ingress := service.Status.LoadBalancer.Ingress
	if len(ingress) == 0 {
		return "", fmt.Errorf("the Service %s has no external address; pass --address HOST:PORT, or set gateway.externalNames in the hub chart", service.Name)
	}
	return net.JoinHostPort(cmp.Or(ingress[0].Hostname, ingress[0].IP), strconv.Itoa(int(service.Spec.Ports[0].Port))), nil
}
