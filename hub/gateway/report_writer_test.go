package gateway

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/time/rate"

	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestOnlyAFailureCutsTheWaitForTheBudgetShort(t *testing.T) {
	const size, heardAfter = 60, time.Second
	for state, want := range map[linkv1.State]time.Duration{linkv1.State_STATE_READY: size * time.Second, linkv1.State_STATE_FAILED: heardAfter} {
		synctest.Test(t, func(t *testing.T) {
			c, spent, began := converse(t), rate.NewLimiter(1, size), time.Now()
			spent.AllowN(began, size)
			w := &reportWriter{gateway: &Gateway{budget: spent}, session: &session{ledger: c.ledger, reported: wake.New()}}
			time.AfterFunc(heardAfter, func() {
				c.hears(holding(state))
				w.session.reported.Raise()
			})

			c.Expect(w.awaitBudget(t.Context(), size)).To(Succeed())
			c.Expect(time.Since(began)).To(Equal(want), "after %s", state)
			c.Expect(spent.TokensAt(began.Add(size*time.Second))).To(BeZero(), "it is paid for either way")
		})
	}
}
