package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/pki"
)

// gateway is how a spoke finds and recognises the hub.
type gateway struct {
	Address string `json:"address"`
	CAPin   string `json:"caPin"`

	// ServerName is empty if the certificate is valid for the address.
	ServerName string `json:"serverName"`
}

// findGateway reads the hub chart's objects. address, if not empty, overrides
// what they say.
func findGateway(ctx context.Context, hub client.Reader, namespace, address string) (gateway, error) {
	configMap, secret := &corev1.ConfigMap{}, &corev1.Secret{}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.HubConfigMap}, configMap); err != nil {
		return gateway{}, fmt.Errorf("finding the hub chart in the namespace %s; name another with --namespace: %w", namespace, err)
	}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.GatewaySecret}, secret); err != nil {
		return gateway{}, fmt.Errorf("reading the gateway's certificate; see whether it is issued with kubectl -n %s get certificates: %w", namespace, err)
	}
	cas, err := certutil.ParseCertsPEM(secret.Data["ca.crt"])
	if err != nil {
		return gateway{}, fmt.Errorf("reading ca.crt of the Secret %s, which the issuer must provide: %w", secret.Name, err)
	}
	serving, err := certutil.ParseCertsPEM(secret.Data[corev1.TLSCertKey])
	if err != nil {
		return gateway{}, fmt.Errorf("reading tls.crt of the Secret %s: %w", secret.Name, err)
	}

	g := gateway{Address: cmp.Or(address, configMap.Data["address"]), CAPin: pki.CAPin(cas[0])}
	if g.Address == "" {
		if g.Address, err = loadBalancerAddress(ctx, hub, namespace); err != nil {
			return gateway{}, err
		}
	}
	host, _, err := net.SplitHostPort(g.Address)
	if err != nil {
		return gateway{}, fmt.Errorf("the gateway's address must be host:port: %w", err)
	}
	if serving[0].VerifyHostname(host) != nil {
		g.ServerName = configMap.Data["serverName"]
	}
	return g, nil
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
