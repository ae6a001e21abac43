package buyer

import (
	"cmp"
	"context"
	"crypto/hpke"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const kubeconfigKey = "kubeconfig"

// kubeconfigError says why no kubeconfig can be written. Only a person or the provider can
// mend that, so it is not retried.
type kubeconfigError string

func (e kubeconfigError) Error() string { return string(e) }

func secretName(r *spokev1.Reservation) string {
	return cmp.Or(r.Spec.KubeconfigSecret, names.Joined(r.Name, kubeconfigKey))
}

// writeKubeconfig keeps a Reservation's Secret, and names it in the status.
func (b *buyer) writeKubeconfig(ctx context.Context, r *spokev1.Reservation, sealed []byte, key hpke.PrivateKey) error {
	if len(sealed) == 0 {
		r.Status.KubeconfigSecret = ""
		return b.deleteKubeconfig(ctx, r)
	}
	credentials, err := market.Open(sealed, key, r.Status.Contract)
	if err != nil {
		return kubeconfigError("the credentials are not sealed to this cluster's key; waiting for new ones from " + r.Status.Provider)
	}
	kubeconfig, err := renderKubeconfig(credentials, r.Status.Contract)
	if err != nil {
		return err
	}
	meta := childMeta(r, reservationKind, secretName(r))
	secret := &corev1.Secret{ObjectMeta: *meta.DeepCopy()}
	_, err = controllerutil.CreateOrUpdate(ctx, b.client, secret, func() error {
		if ownerName(secret, reservationKind) != r.Name {
			return kubeconfigError(fmt.Sprintf("the Secret %s exists, and this Reservation did not make it; delete it", secret.Name))
		}
		secret.Labels, secret.OwnerReferences = labels.Merge(secret.Labels, meta.Labels), meta.OwnerReferences
		secret.Data = map[string][]byte{kubeconfigKey: kubeconfig}
		return nil
	})
	if err == nil {
		r.Status.KubeconfigSecret = secret.Name
	}
	return err
}

func renderKubeconfig(credentials *linkv1.Credentials, contract string) ([]byte, error) {
	if server, err := url.Parse(credentials.GetServer()); err != nil || server.Scheme != "https" || server.Host == "" {
		return nil, kubeconfigError("the provider's API address is no https URL")
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{contract: {
			Server: credentials.GetServer(), TLSServerName: credentials.GetServerName(), CertificateAuthorityData: credentials.GetCa(),
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{contract: {Token: credentials.GetToken()}},
		Contexts:       map[string]*clientcmdapi.Context{contract: {Cluster: contract, AuthInfo: contract, Namespace: names.BoughtNamespace(contract)}},
		CurrentContext: contract,
	})
}

func (b *buyer) deleteKubeconfig(ctx context.Context, r *spokev1.Reservation) error {
	reader := client.Reader(b.client)
	if r.DeletionTimestamp != nil {
		// No reconcile follows this one, so the cache must not be stale.
		reader = b.cluster.GetAPIReader()
	}
	secret := &corev1.Secret{}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: secretName(r)}, secret); err != nil || !metav1.IsControlledBy(secret, r) {
		return client.IgnoreNotFound(err)
	}
	return kube.Delete(ctx, b.client, secret)
}
