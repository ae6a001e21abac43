package enroll

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"google.golang.org/grpc/peer"

	"github.com/hubward/hubward/hub/limit"
)

func TestGuessingIsStoppedButAFleetIsNot(t *testing.T) {
	g, limits := NewWithT(t), newThrottle()
	limits.guessers = limit.NewRates(0, guessBurst)
	for range 2 * guessBurst {
		g.Expect(limits.guess("nat", "right", true)).To(Succeed())
		g.Expect(limits.guess("nat", "deleted", false)).To(Succeed())
	}
	for i := range guessBurst - 1 {
		g.Expect(limits.guess("nat", fmt.Sprint(i), false)).To(Succeed())
	}

	refusal := limits.guess("nat", "wrong", false)
	g.Expect(refusal).To(MatchError(ContainSubstring("too many wrong join tokens")))
	g.Expect(limits.guess("nat", "right", true)).To(MatchError(refusal), "or the guesser would still learn of it")
	g.Expect(limits.guess("nat", strings.Repeat("r", unguessable), true)).To(Succeed())
	g.Expect(limits.guess("elsewhere", "right", true)).To(Succeed())
}

func TestATokensHolderCannotUseUpAPinnedKeysAttempts(t *testing.T) {
	g, limits := NewWithT(t), newThrottle()
	limits.clusters = limit.NewRates(0, attemptBurst)
	for i := range attemptBurst {
		g.Expect(limits.attempt(request{name: "edge", key: fmt.Sprint(i)}, false)).To(Succeed())
	}
	g.Expect(limits.attempt(request{name: "edge", key: "fresh"}, false)).NotTo(Succeed())
	g.Expect(limits.attempt(request{name: "edge", key: "pinned"}, true)).To(Succeed())
}

func TestAnOriginIsAnAddressOrAnIPv6Network(t *testing.T) {
	for from, want := range map[string]string{
		"192.0.2.1:4000": "192.0.2.1", "[::ffff:192.0.2.1]:1": "192.0.2.1", "[2001:db8::1:2]:1": "2001:db8::/64",
	} {
		call := peer.NewContext(t.Context(), &peer.Peer{Addr: net.TCPAddrFromAddrPort(netip.MustParseAddrPort(from))})
		NewWithT(t).Expect(origin(call)).To(Equal(want))
	}
}
