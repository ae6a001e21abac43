package hub

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
)

const dialTimeout = 5 * time.Second

// SelfTest is the hub chart's `helm test`. It checks that cert-manager has issued the gateway's
// certificate, that a gateway serves it behind the Service, and that a replica leads.
func SelfTest(ctx context.Context, env hook.Env) (string, error) {
	cas, err := gatewayCAs(ctx, env)
	if err != nil {
		return "", err
	}
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: wire.CertPool(cas), NextProtos: []string{"h2"},
		ServerName: names.GatewayService + "." + env.Namespace + ".svc",
	}
	for _, ca := range cas {
		// While the CA is being replaced, a client that names none is shown the previous one.
		config.NextProtos = append(config.NextProtos, wire.TrustHint(wire.CAPin(ca)))
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}
	conn, err := dialer.DialContext(ctx, "tcp", env.Service)
	if err != nil {
		return "", fmt.Errorf("no gateway answers at %s with the hub's certificate: %w", env.Service, err)
	}
	defer conn.Close()

	leader, err := env.Leader(ctx, names.Hub)
	return fmt.Sprintf("The gateway answers at %s with the hub's certificate, and %s leads.", env.Service, leader), err
}

// gatewayCAs reads the Secret with a list, because the hub's role does not allow a get. Mounting a
// Secret that is missing would leave the pod pending, with no message.
func gatewayCAs(ctx context.Context, env hook.Env) ([]*x509.Certificate, error) {
	var secrets corev1.SecretList
	if err := env.Client.List(ctx, &secrets, client.InNamespace(env.Namespace), client.MatchingFields{metav1.ObjectNameField: names.GatewaySecret}); err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", names.GatewaySecret, err)
	}
	if len(secrets.Items) == 0 {
		return nil, fmt.Errorf("cert-manager has not issued the gateway's certificate; see: kubectl --namespace %s describe certificates", env.Namespace)
	}
	cas, err := certutil.ParseCertsPEM(secrets.Items[0].Data["ca.crt"])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s has no ca.crt; name an issuer that fills it in, with issuerRef", names.GatewaySecret)
	}
	return cas, nil
}
