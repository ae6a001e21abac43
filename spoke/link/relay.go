package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/tunnel"
	"github.com/hubward/hubward/internal/wire"
)

// maxRelayed bounds the connections that one replica relays.
const maxRelayed = 128

// Relay is the HTTP proxy through which this cluster's pods reach a provider that has no address. It
// leads nowhere else. Its Service cannot tell which replica leads, so each one serves, and reads the
// cluster's settings and identity for itself.
type Relay struct {
	Address   string
	API       client.Reader
	Namespace string
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (Relay) NeedLeaderElection() bool { return false }

// Start serves until ctx ends.
func (r Relay) Start(ctx context.Context) error {
	listener, err := net.Listen("tcp", r.Address)
	if err != nil {
		return fmt.Errorf("opening the relay's port: %w", err)
	}
	slots := semaphore.NewWeighted(maxRelayed)
	return tunnel.Serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !slots.TryAcquire(1) {
			refuse(w, request, fmt.Errorf("the spoke relays %d connections already", maxRelayed))
			return
		}
		defer slots.Release(1)
		if provider, err := r.dial(request); err != nil {
			refuse(w, request, err)
		} else {
			tunnel.Splice(w, request, provider)
		}
	}))
}

func (r Relay) dial(request *http.Request) (net.Conn, error) {
	contract, ok := market.RelayedContract(request.URL.Hostname())
	if !ok || request.Method != http.MethodConnect {
		return nil, errors.New("this proxy leads only to the server in a Reservation's kubeconfig")
	}
	ctx, cancel := context.WithTimeout(request.Context(), callTimeout)
	defer cancel()
	configMap, id := &corev1.ConfigMap{}, identity{&corev1.Secret{}}
	if err := r.API.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: names.SpokeConfigMap}, configMap); err != nil {
		return nil, fmt.Errorf("reading the spoke's settings: %w", err)
	}
	chosen, err := settings.Parse(settings.Read(configMap))
	if err != nil {
		return nil, fmt.Errorf("reading the spoke's settings: %w", err)
	}
	if err := r.API.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: identityName}, id.secret); err != nil {
		return nil, fmt.Errorf("reading this cluster's identity on the hub: %w", err)
	}
	return (&Link{Name: chosen.ClusterName, Hub: chosen.Hub}).open(request.Context(), id, tunnel.RelayPath+contract)
}

// refuse puts the cause in the status line, which is all that kubectl shows of a proxy's refusal.
func refuse(w http.ResponseWriter, request *http.Request, cause error) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	answer := http.Response{StatusCode: http.StatusBadGateway, Status: text.Line(cause.Error(), wire.MaxMessageBytes), ProtoMajor: 1, ProtoMinor: 1, Close: true, Request: request}
	_ = answer.Write(conn) // The client has gone.
}
