package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	configMap := &corev1.ConfigMap{}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.HubConfigMap}, configMap); apierrors.IsForbidden(err) {
		return gateway{}, fmt.Errorf("reading the gateway's address; ask for the right to get the ConfigMap %s/%s: %w", namespace, names.HubConfigMap, err)
	} else if err != nil {
		return gateway{}, fmt.Errorf("finding the hub chart in the namespace %s; name another with --namespace: %w", namespace, err)
	}
	ca, serving, err := gatewayCertificates(ctx, hub, configMap)
	if err != nil {
		return gateway{}, err
	}

	g := gateway{Address: cmp.Or(address, configMap.Data["address"]), CAPin: pki.CAPin(ca)}
	if g.Address == "" {
		if g.Address, err = loadBalancerAddress(ctx, hub, namespace); err != nil {
			return gateway{}, err
		}
	}
	host, _, err := net.SplitHostPort(g.Address)
	if err != nil {
		return gateway{}, fmt.Errorf("the gateway's address must be host:port: %w", err)
	}
	if serving.VerifyHostname(host) != nil {
		g.ServerName = configMap.Data["serverName"]
	}
	return g, nil
}

// gatewayCertificates returns what the hub has published in its ConfigMap. Of a hub
// that is older, or has yet to start, only the Secret with the gateway's key tells.
func gatewayCertificates(ctx context.Context, hub client.Reader, configMap *corev1.ConfigMap) (ca, serving *x509.Certificate, _ error) {
	source, caPEM, servingPEM := "ConfigMap "+configMap.Name, []byte(configMap.Data["ca.crt"]), []byte(configMap.Data[corev1.TLSCertKey])
	if len(caPEM) == 0 {
		secret := &corev1.Secret{}
		if err := hub.Get(ctx, client.ObjectKey{Namespace: configMap.Namespace, Name: names.GatewaySecret}, secret); err != nil {
			return nil, nil, fmt.Errorf("the hub has not published its CA; see whether it runs with kubectl -n %s get pods,certificates: %w", configMap.Namespace, err)
		}
		source, caPEM, servingPEM = "Secret "+secret.Name, secret.Data["ca.crt"], secret.Data[corev1.TLSCertKey]
	}
	cas, err := certutil.ParseCertsPEM(caPEM)
	if err != nil {
		return nil, nil, fmt.Errorf("reading ca.crt of the %s, which the issuer must provide: %w", source, err)
	}
	chain, err := certutil.ParseCertsPEM(servingPEM)
	if err != nil {
		return nil, nil, fmt.Errorf("reading tls.crt of the %s: %w", source, err)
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
