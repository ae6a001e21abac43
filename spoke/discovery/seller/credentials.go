package seller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// defaultTokenLifetime lets a buyer ride out half a day without the hub.
const defaultTokenLifetime = 24 * time.Hour

// issueToken makes and seals a token, unless the last is still good. It returns when
// it will not be. The token itself is stored nowhere on the provider.
func (r *allocationReconciler) issueToken(ctx context.Context, a *spokev1.Allocation, account *corev1.ServiceAccount, now time.Time) (time.Duration, error) {
	credentials, err := r.endpoint()
	if err != nil {
		return 0, err
	}
	basis := names.DigestOf(fmt.Sprintf("%q %q %q %q %q", account.UID, a.Spec.BuyerKey, credentials.GetServer(), credentials.GetServerName(), credentials.GetCa())).String()
	if last := a.Status.Credentials; last != nil && last.Basis == basis && now.Before(last.RenewAt.Time) {
		return last.RenewAt.Sub(now), nil
	}

	lifetime := cmp.Or(r.cluster.Settings.Discovery.TokenLifetime.Duration, defaultTokenLifetime)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	if err := r.cluster.GetClient().SubResource("token").Create(ctx, account, request); err != nil {
		return 0, fmt.Errorf("asking for the buyer's token: %w", err)
	}
	credentials.Token, credentials.ExpiresAt = request.Status.Token, market.WireTime(&request.Status.ExpirationTimestamp)
	sealed, err := market.Seal(credentials, a.Spec.BuyerKey, a.Name)
	if err != nil {
		return 0, err
	}
	// The API server may grant less than was asked for.
	renewIn := max(time.Minute, request.Status.ExpirationTimestamp.Sub(now)/2)
	a.Status.SealedCredentials = sealed
	a.Status.Credentials = &spokev1.CredentialsStatus{RenewAt: metav1.NewTime(now.Add(renewIn)).Rfc3339Copy(), Basis: basis}
	return renewIn, nil
}

// endpoint returns the part of the credentials that says how to reach and know this cluster's API server.
func (r *allocationReconciler) endpoint() (*linkv1.Credentials, error) {
	settings, own := r.cluster.Settings.Discovery, rest.CopyConfig(r.cluster.GetConfig())
	credentials := &linkv1.Credentials{Server: settings.APIAddress, ServerName: settings.APIServerName, Ca: []byte(settings.APICA)}
	if settings.Relay {
		// The buyer's connection ends where the spoke's own do, so what describes a public address does not apply.
		server, _, err := rest.DefaultServerUrlFor(own)
		if err != nil || own.Proxy != nil || strings.Trim(server.Path, "/") != "" {
			return nil, errors.New("the provider's discovery.relay needs a spoke that reaches the API server with no proxy or path; it must set discovery.apiAddress instead")
		}
		credentials = &linkv1.Credentials{Relayed: true, ServerName: cmp.Or(own.ServerName, server.Hostname())}
	}
	if settings.Relay || (settings.APICA == "" && !settings.PublicCA) {
		if err := rest.LoadTLSFiles(own); err != nil {
			return nil, fmt.Errorf("reading the cluster's CA: %w", err)
		}
		credentials.Ca = own.CAData
	}
	return credentials, nil
}
