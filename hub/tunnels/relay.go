package tunnels

import (
	"context"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/tunnel"
)

const (
	maxRelaysPerContract = 64

	relayTimeout = 15 * time.Second
)

// relay joins a buyer to its provider's API server. The two speak TLS to each other, so the hub can
// neither read nor change what they say.
func (t *Tunnels) relay(w http.ResponseWriter, r *http.Request, buyer, name string) {
	var contract hubv1.Contract
	if err := t.opts.Contracts.Get(r.Context(), client.ObjectKey{Name: name}, &contract); err != nil || contract.Spec.Buyer != buyer {
		tunnel.Fail(w, tunnel.Errorf(http.StatusForbidden, "the hub has no contract %q of this cluster", name))
		return
	}
	release, ok := t.relays.Take(name, maxRelaysPerContract)
	if !ok {
		limit.Relays.Met()
		tunnel.Fail(w, tunnel.Errorf(http.StatusTooManyRequests, "a contract may have %d connections to its provider at once", maxRelaysPerContract))
		return
	}
	defer release()
	if provider, err := t.dialProvider(r.Context(), &contract); err != nil {
		tunnel.Fail(w, err)
	} else {
		tunnel.Splice(w, r, provider)
	}
}

func (t *Tunnels) dialProvider(ctx context.Context, contract *hubv1.Contract) (net.Conn, error) {
	if _, err := t.Find(contract.Spec.Provider); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	return tunnel.Open(ctx, t, "http://"+contract.Spec.Provider+tunnel.RelayPath+contract.Name)
}
