package tunnels

import (
	"context"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/tunnel"
)

const (
	maxRelaysPerBuyer = 128

	relayTimeout = 15 * time.Second
)

// relay joins a buyer to its provider's API server. The two speak TLS to each other, so the hub can
// neither read nor change what they say.
func (t *Tunnels) relay(w http.ResponseWriter, r *http.Request, buyer, name string) {
	var contract hubv1.Contract
	if err := t.opts.Contracts.Get(r.Context(), client.ObjectKey{Name: name}, &contract); err != nil || contract.Spec.Buyer != buyer {
		tunnel.Fail(w, r, tunnel.Errorf(http.StatusForbidden, "the hub has no contract %q of this cluster", name))
		return
	}
	release, ok := t.relays.Take(buyer, maxRelaysPerBuyer)
	if !ok {
		limit.Relays.Met()
		tunnel.Fail(w, r, tunnel.Errorf(http.StatusTooManyRequests, "a buyer may have %d connections to its providers at once", maxRelaysPerBuyer))
		return
	}
	defer release()
	ctx, cancel := context.WithTimeout(r.Context(), relayTimeout)
	defer cancel()
	if provider, err := tunnel.Open(ctx, t, "http://"+contract.Spec.Provider+tunnel.RelayPath+name); err != nil {
		tunnel.Fail(w, r, err)
	} else {
		tunnel.Splice(w, r, provider)
	}
}
