package buyer

import (
	"context"
	"crypto/hpke"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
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

const errPredecessor = kubeconfigError("waiting for the Solver's last Reservation to hand the Secret over")

// secretName is the default one once the Reservation is replaced, since its successor needs the other.
func secretName(r *spokev1.Reservation) string {
	if r.Spec.Replaced || r.Spec.KubeconfigSecret == "" {
		return names.Joined(r.Name, kubeconfigKey)
	}
	return r.Spec.KubeconfigSecret
}

// ownsSecret is also true for a Secret that a restore has left with no owner.
func ownsSecret(r *spokev1.Reservation, secret *corev1.Secret) bool {
	return ownerName(secret, reservationKind) == r.Name ||
		(isOwnerless(secret) && secret.Labels[spokev1.SolverLabel] == r.Labels[spokev1.SolverLabel] && len(secret.Data) == 1 && secret.Data[kubeconfigKey] != nil)
}

// writeKubeconfig keeps a Reservation's Secret, and names it in the status.
func (b *buyer) writeKubeconfig(ctx context.Context, r *spokev1.Reservation, sealed []byte, key hpke.PrivateKey) error {
	if len(sealed) == 0 {
		r.Status.KubeconfigSecret, r.Status.TokenExpiresAt, r.Status.Relayed = "", nil, false
		return b.deleteKubeconfigs(ctx, r, "")
	}
	if err := b.deleteKubeconfigs(ctx, r, secretName(r)); err != nil {
		return err
	}
	credentials, err := market.Open(sealed, key, r.Status.Contract)
	if err != nil {
		return kubeconfigError("the credentials are not sealed to this cluster's key; waiting for new ones from " + r.Status.Provider)
	}
	kubeconfig, err := renderKubeconfig(credentials, r.Status.Contract, b.relayURL())
	if err != nil {
		return err
	}
	meta := childMeta(r, reservationKind, secretName(r))
	secret := &corev1.Secret{ObjectMeta: *meta.DeepCopy()}
	_, err = controllerutil.CreateOrUpdate(ctx, b.client, secret, func() error {
		switch solver := r.Labels[spokev1.SolverLabel]; {
		case ownsSecret(r, secret):
		case solver != "" && secret.Labels[spokev1.SolverLabel] == solver && ownerName(secret, reservationKind) != "":
			return errPredecessor
		default:
			return kubeconfigError(fmt.Sprintf("the Secret %s exists, and this Reservation did not make it; delete it", secret.Name))
		}
		secret.Labels, secret.OwnerReferences = labels.Merge(secret.Labels, meta.Labels), meta.OwnerReferences
		secret.Data = map[string][]byte{kubeconfigKey: kubeconfig}
		return nil
	})
	if err == nil {
		r.Status.KubeconfigSecret, r.Status.TokenExpiresAt, r.Status.Relayed = secret.Name, market.TimeOf(credentials.GetExpiresAt()), credentials.GetRelayed()
	}
	return err
}

// relayURL is empty on a hosted cluster, in which no spoke runs.
func (b *buyer) relayURL() string {
	if !b.cluster.IsHome() {
		return ""
	}
	return market.RelayURL(b.cluster.Namespace)
}

func renderKubeconfig(credentials *linkv1.Credentials, contract, relayURL string) ([]byte, error) {
	cluster := &clientcmdapi.Cluster{Server: credentials.GetServer(), TLSServerName: credentials.GetServerName(), CertificateAuthorityData: credentials.GetCa()}
	if credentials.GetRelayed() {
		if relayURL == "" {
			return nil, kubeconfigError("the provider is reached through the hub, which needs a spoke that runs in this cluster; set controller.enabled here, or discovery.apiAddress there")
		}
		cluster.Server, cluster.ProxyURL = market.RelayedServer(contract), relayURL
	}
	if server, err := url.Parse(cluster.Server); err != nil || server.Scheme != "https" || server.Host == "" {
		return nil, kubeconfigError("the provider's API address is no https URL")
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{contract: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{contract: {Token: credentials.GetToken()}},
		Contexts:       map[string]*clientcmdapi.Context{contract: {Cluster: contract, AuthInfo: contract, Namespace: names.BoughtNamespace(contract)}},
		CurrentContext: contract,
	})
}

// deleteKubeconfigs deletes a Reservation's Secrets, but for the one named keep.
func (b *buyer) deleteKubeconfigs(ctx context.Context, r *spokev1.Reservation, keep string) error {
	reader := client.Reader(b.client)
	if r.DeletionTimestamp != nil {
		// No reconcile follows this one, so the cache must not be stale.
		reader = b.cluster.GetAPIReader()
	}
	for _, name := range []string{r.Spec.KubeconfigSecret, names.Joined(r.Name, kubeconfigKey)} {
		if name == "" || name == keep {
			continue
		}
		secret := &corev1.Secret{}
		err := reader.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: name}, secret)
		if err == nil && ownsSecret(r, secret) {
			err = kube.Delete(ctx, b.client, secret)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
