package kubelet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const podTokenLifetime = time.Hour

// RequestToken returns a token for a ServiceAccount. One that is bound to a pod
// names the pod's node, and dies with the pod.
func RequestToken(ctx context.Context, c client.Client, account client.ObjectKey, lifetime time.Duration, boundTo *corev1.Pod) (string, error) {
	request := &authenticationv1.TokenRequest{}
	request.Spec.ExpirationSeconds = new(int64(lifetime.Seconds()))
	if boundTo != nil {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: boundTo.Name, UID: boundTo.UID}
	}
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: account.Namespace, Name: account.Name}}
	if err := c.SubResource("token").Create(ctx, owner, request); err != nil {
		return "", fmt.Errorf("requesting a token for the ServiceAccount %s: %w", account, err)
	}
	return request.Status.Token, nil
}

// WriteKubeconfig writes a kubeconfig for server's cluster, with one context.
func WriteKubeconfig(path, cluster string, server *rest.Config, namespace string, user clientcmdapi.AuthInfo) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{cluster: {Server: server.Host, CertificateAuthorityData: server.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{cluster: &user},
		Contexts:       map[string]*clientcmdapi.Context{cluster: {Cluster: cluster, AuthInfo: cluster, Namespace: namespace}},
		CurrentContext: cluster,
	}, path)
}

// Kubeconfig returns the path of the kubeconfig that holds the pod's own token.
func (p *Pod) Kubeconfig() string { return filepath.Join(p.dir, "kubeconfig") }

// refreshToken replaces the token halfway through its life. Clients read its
// file again by themselves.
func (k *Kubelet) refreshToken(ctx context.Context, pod *Pod) error {
	if time.Now().Before(pod.tokenDue) {
		return nil
	}
	account := client.ObjectKey{Namespace: pod.Object.Namespace, Name: pod.Object.Spec.ServiceAccountName}
	token, err := RequestToken(ctx, k.cached, account, podTokenLifetime, pod.Object)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(pod.dir, 0o755); err != nil {
		return err
	}
	tokenFile := filepath.Join(pod.dir, "token")
	if err := renameio.WriteFile(tokenFile, []byte(token), 0o600); err != nil {
		return err
	}
	if err := WriteKubeconfig(pod.Kubeconfig(), k.Cluster, k.Config, account.Namespace, clientcmdapi.AuthInfo{TokenFile: tokenFile}); err != nil {
		return err
	}
	// Round drops the monotonic clock, which stands still while a laptop sleeps.
	pod.tokenDue = time.Now().Add(podTokenLifetime / 2).Round(0)
	return nil
}
