package hub

import (
	"crypto/tls"
	"net/http/httptest"
	"slices"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
)

const namespace = "hub"

// issue returns a gateway's certificate from a new CA, that CA's PEM, and its pin.
func issue(t *testing.T) (serving *tls.Certificate, ca []byte, pin string) {
	t.Helper()
	chain, key, err := certutil.GenerateSelfSignedCertKey(names.GatewayService+"."+namespace+".svc", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		t.Fatal(err)
	}
	certs, err := certutil.ParseCertsPEM(chain)
	if err != nil {
		t.Fatal(err)
	}
	if ca, err = certutil.EncodeCertificates(certs[1]); err != nil {
		t.Fatal(err)
	}
	return &pair, ca, wire.CAPin(certs[1])
}

func TestItPassesWhileTheCAIsBeingReplaced(t *testing.T) {
	previous, _, _ := issue(t)
	current, ca, pin := issue(t)
	gateway := httptest.NewUnstartedServer(nil)
	gateway.EnableHTTP2 = true
	gateway.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if slices.Contains(hello.SupportedProtos, wire.TrustHint(pin)) {
			return current, nil
		}
		return previous, nil
	}}
	gateway.StartTLS()
	defer gateway.Close()

	cluster := fake.NewClientBuilder().WithObjects(
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: names.GatewaySecret}, Data: map[string][]byte{"ca.crt": ca}},
		&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hubward-hub"},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("leader"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600))},
		},
	).WithIndex(&corev1.Secret{}, metav1.ObjectNameField, func(obj client.Object) []string { return []string{obj.GetName()} }).Build()
	if _, err := SelfTest(t.Context(), hook.Env{Client: cluster, Namespace: namespace, Service: gateway.Listener.Addr().String()}); err != nil {
		t.Error(err)
	}
}
