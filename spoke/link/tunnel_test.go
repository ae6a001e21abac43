package link

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/tunnel"
)

func TestATunnelThatStaysDownIsReportedOnceAndSoIsItsReturn(t *testing.T) {
	for want, fail := range map[string]func() (net.Conn, error){
		"refused": func() (net.Conn, error) { return nil, errors.New("refused") },
		"closed as soon as it has opened": func() (net.Conn, error) {
			ours, hubs := net.Pipe()
			return ours, hubs.Close()
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var broken atomic.Bool
			g, causes, sessions := NewWithT(t), make(chan string, 10), make(chan tunnel.Session, 1)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			l := &Link{Tunnel: http.NotFoundHandler(), Warn: func(string) {}}
			go l.keepTunnel(ctx, func() (net.Conn, error) {
				if broken.Load() {
					return fail()
				}
				ours, hubs := net.Pipe()
				session, err := tunnel.NewSession(hubs)
				sessions <- session
				return ours, err
			}, causes)
			breakFor := func(outage time.Duration) {
				session := <-sessions
				time.Sleep(time.Minute) // The bubble's clock is fake.
				broken.Store(true)
				g.Expect(session.Close()).To(Succeed())
				time.Sleep(outage)
			}

			breakFor(tunnelGrace - time.Second)
			broken.Store(false)
			breakFor(time.Hour)
			g.Expect(causes).To(HaveLen(1), "the short outage is not reported")
			g.Expect(<-causes).To(ContainSubstring(want))
			broken.Store(false)
			g.Expect(<-causes).To(BeEmpty())
			g.Expect((<-sessions).Close()).To(Succeed())
		})
	}
}
