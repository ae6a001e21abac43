package buyer

import (
	"testing"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestWhenASolverMoves(t *testing.T) {
	plain := spokev1.SolverSpec{Purchase: true, Renew: true}
	failover := spokev1.SolverSpec{Purchase: true, FailoverAfter: &metav1.Duration{Duration: time.Minute}}
	both := failover
	both.Renew = true
	for name, tc := range map[string]struct {
		spec                     spokev1.SolverSpec
		reason                   string
		ended, offline, expiring bool
		since                    time.Duration
		moves                    bool
	}{
		"when it is told to":                       {spec: spokev1.SolverSpec{Purchase: true, Move: 1}, reason: reasons.Active, moves: true},
		"never by itself without failoverAfter":    {spec: plain, reason: reasons.NoticeGiven, offline: true, since: time.Hour},
		"on notice":                                {spec: failover, reason: reasons.NoticeGiven, moves: true},
		"when the provider has ended it":           {spec: failover, reason: reasons.EndedByProvider, ended: true, moves: true},
		"when the provider was revoked":            {spec: failover, reason: reasons.EndedByHub, ended: true, offline: true, moves: true},
		"not when the hub's administrator ends it": {spec: failover, reason: reasons.EndedByHub, ended: true},
		"not when its time is up":                  {spec: failover, reason: reasons.Expired, ended: true, offline: true, since: time.Hour},
		"unless it renews":                         {spec: both, reason: reasons.Expired, ended: true, moves: true},
		"not as soon as a renewal is refused":      {spec: both, reason: reasons.ExtensionRefused},
		"but when the end is near":                 {spec: both, reason: reasons.ExtensionRefused, expiring: true, moves: true},
		"not for a short outage":                   {spec: failover, reason: reasons.Active, offline: true, since: time.Second},
		"for a long one":                           {spec: failover, reason: reasons.Active, offline: true, since: time.Minute, moves: true},
		"when the relay stays closed":              {spec: failover, reason: reasons.NoTunnel, since: time.Minute, moves: true},
		"when capacity stays lost":                 {spec: failover, reason: reasons.CapacityLost, since: time.Minute, moves: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, at := &spokev1.Reservation{}, metav1.NewTime(noon)
			r.Status.Conditions = []metav1.Condition{{Type: fluxmeta.ReadyCondition, Reason: tc.reason, Message: "why", LastTransitionTime: at}}
			if tc.offline {
				r.Status.Conditions = append(r.Status.Conditions, metav1.Condition{Type: spokev1.ProviderOfflineCondition, Message: "why", LastTransitionTime: at})
			}
			if tc.expiring {
				r.Status.Conditions = append(r.Status.Conditions, metav1.Condition{Type: spokev1.ExpiringCondition})
			}
			if tc.ended {
				r.Status.Phase = spokev1.ContractEnded
			}
			why, _ := moveCause(&spokev1.Solver{Spec: tc.spec}, r, noon.Add(tc.since))
			moves := why != ""
			NewWithT(t).Expect(moves).To(Equal(tc.moves))
		})
	}
}

func TestWhenALiveReservationIsNotReady(t *testing.T) {
	type (
		reservation = *spokev1.Reservation
		contract    = *linkv1.Contract
	)
	for want, change := range map[string]func(reservation, contract){
		reasons.Active: func(r reservation, c contract) {
			c.ProviderOffline, c.ProviderLacksTunnel = true, true
			noteProvider(r, c, noon.Add(time.Minute))
		},
		reasons.NoTunnel:        func(r reservation, c contract) { r.Status.Relayed, c.ProviderLacksTunnel = true, true },
		reasons.ProviderOffline: func(r reservation, c contract) { c.ProviderOffline = true; noteProvider(r, c, noon) },
		reasons.TokenExpired:    func(r reservation, _ contract) { r.Status.TokenExpiresAt = r.Status.PurchasedAt },
		reasons.Pending:         func(_ reservation, c contract) { c.Revision, c.Grant.Reason = 3, reasons.ResizeRefused },
		reasons.TermsDiffer:     func(r reservation, _ contract) { r.Spec.Duration.Duration = time.Second },
		reasons.ResizeRefused: func(r reservation, c contract) {
			r.Spec.Request, c.Grant.Revision = market.List(market.Amounts{market.CPU: 1}), 0
		},
	} {
		r, expiry := &spokev1.Reservation{Spec: spokev1.ReservationSpec{Purchase: true, Duration: metav1.Duration{Duration: time.Hour}}}, noon.Add(time.Hour)
		r.Status.Phase, r.Status.PurchasedAt, r.Status.ExpiresAt = spokev1.ContractActive, new(metav1.NewTime(noon)), new(metav1.NewTime(expiry))
		c := &linkv1.Contract{Revision: 2, ExpiresAt: timestamppb.New(expiry), Grant: &linkv1.Grant{Phase: linkv1.ContractPhase_CONTRACT_PHASE_ACTIVE, Reason: reasons.Active, Revision: 2}}
		change(r, c)
		showLive(r, c, noon.Add(offlineGrace))
		NewWithT(t).Expect(conditions.GetReason(r, fluxmeta.ReadyCondition)).To(Equal(want))
	}
}

func TestOnlyARelayedReservationNeedsTheHubToStayReady(t *testing.T) {
	g, r := NewWithT(t), &spokev1.Reservation{}
	market.Show(r, &linkv1.Grant{Phase: linkv1.ContractPhase_CONTRACT_PHASE_ACTIVE, Reason: reasons.Active})
	g.Expect(showMissingHub(r, time.Hour)).To(BeZero())
	r.Status.Relayed = true
	g.Expect(showMissingHub(r, offlineGrace-time.Second)).To(Equal(time.Second))
	g.Expect(conditions.IsReady(r)).To(BeTrue())
	g.Expect(showMissingHub(r, offlineGrace)).To(BeZero())
	g.Expect(conditions.GetReason(r, fluxmeta.ReadyCondition)).To(Equal(reasons.HubUnreachable))
}

func TestABuyerPastALimitIsNotToldThatTheHubIsUnreachable(t *testing.T) {
	r := &spokev1.Reservation{}
	showCallError(r, status.Error(codes.ResourceExhausted, "a buyer may have 1000 Contracts"))
	NewWithT(t).Expect(conditions.GetReason(r, fluxmeta.ReadyCondition)).To(Equal(reasons.LimitReached))
}

func TestAnExpiryFromBeforeTheSpokeStartedWaitsForTheHub(t *testing.T) {
	r := &spokev1.Reservation{}
	r.Status.Phase, r.Status.ExpiresAt = spokev1.ContractActive, new(metav1.NewTime(noon))
	(&buyer{started: noon.Add(time.Hour)}).watchExpiry(r, false, noon.Add(time.Hour))
	NewWithT(t).Expect(r.Status).To(And(HaveField("Phase", spokev1.ContractActive), HaveField("Conditions", ContainElement(HaveField("Reason", reasons.Overdue)))))
}
