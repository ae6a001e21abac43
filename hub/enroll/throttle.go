package enroll

import (
	"context"
	"net/netip"
	"sync/atomic"

	"google.golang.org/grpc/peer"

	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/wire"
)

const (
	// Only wrong secrets count, and each only once, because a whole fleet may come
	// from one address, and may retry with tokens that have been deleted.
	guessesPerSecond, guessBurst = 10, 5000

	// A correct secret that is at least unguessable characters long works even from an address that is
	// over the limit. Those from `hubward token create` are longer.
	unguessable = 32

	attemptsPerSecond, attemptBurst = 1, 30
)

// throttle limits guesses at tokens, and what one cluster can make the hub do.
type throttle struct {
	guessers, clusters *limit.Rates

	// wrong says whether a secret's hash has been counted.
	wrong *limit.Recent[string, *atomic.Bool]
}

func newThrottle() *throttle {
	return &throttle{
		guessers: limit.NewRates(guessesPerSecond, guessBurst),
		clusters: limit.NewRates(attemptsPerSecond, attemptBurst),
		wrong:    limit.NewRecent[string](func() *atomic.Bool { return new(atomic.Bool) }),
	}
}

// guess counts a secret from an address. Past the limit it refuses a short secret even if that is
// correct, so that guessing learns nothing.
func (t *throttle) guess(address, secret string, right bool) error {
	if secret == "" || (right && len(secret) >= unguessable) {
		return nil
	}
	guesser := t.guessers.For(address)
	if guesser.Tokens() < 1 {
		return limit.TokenGuesses.Refuse("too many wrong join tokens have come from this address; it may try %d a second", guessesPerSecond)
	}
	if !right && !t.wrong.For(wire.TokenHash(secret)).Swap(true) {
		guesser.Allow()
	}
	return nil
}

// attempt counts a request that will reach the API server. A pinned key has its own limit, which no
// holder of a token can use up.
func (t *throttle) attempt(req request, pinned bool) error {
	account := req.name
	if pinned {
		account += "/" + req.key
	}
	if !t.clusters.For(account).Allow() {
		return limit.EnrollmentRate.Refuse("a cluster may ask for %d certificates at once, and then %d a second", attemptBurst, attemptsPerSecond)
	}
	return nil
}

// origin returns the caller's IPv4 address, or its IPv6 network.
func origin(call context.Context) string {
	p, ok := peer.FromContext(call)
	if !ok {
		return ""
	}
	from, _ := netip.ParseAddrPort(p.Addr.String()) // Any that is not IP shares the zero address.
	address := from.Addr().Unmap()
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}
