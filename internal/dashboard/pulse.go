package dashboard

import (
	"context"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/hub/replica"
)

const (
	pulseInterval = 2 * time.Second
	pulseTimeout  = 5 * time.Second

	// maxSilence is twice as long as a replica's Lease lasts.
	maxSilence = 30 * time.Second
)

// pulse notices what watches cannot: an API server that hangs, and a hub whose
// replicas have all stopped, which leaves every status as it was. It asks for
// their Leases; a refusal still proves the API server alive.
type pulse struct {
	namespace string
	changed   func()

	// renewals are the Leases' versions, and renewedAt is when they last changed,
	// by this machine's clock.
	renewals  string
	renewedAt time.Time

	mu   sync.Mutex
	last beat
}

type beat struct {
	// err is set if the API server did not answer, which it last did at answeredAt.
	err        error
	answeredAt time.Time

	noReplica bool
}

func (p *pulse) run(ctx context.Context, hub client.Reader) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, pulseTimeout)
		defer cancel()
		var leases coordinationv1.LeaseList
		err := hub.List(ctx, &leases, client.InNamespace(p.namespace), client.MatchingLabelsSelector{Selector: replica.LeaseCache(p.namespace).Label})
		p.record(leases.Items, err, time.Now())
	}, pulseInterval)
}

func (p *pulse) record(leases []coordinationv1.Lease, err error, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := beat{answeredAt: now}
	switch {
	case denied(err):
	case err != nil:
		next, p.renewals = beat{err: err, answeredAt: p.last.answeredAt}, ""
	default:
		versions := make([]string, len(leases))
		for i, lease := range leases {
			versions[i] = lease.ResourceVersion
		}
		if renewals := strings.Join(versions, ","); renewals != p.renewals {
			p.renewals, p.renewedAt = renewals, now
		}
		next.noReplica = len(leases) == 0 || now.Sub(p.renewedAt) > maxSilence
	}
	if (next.err == nil) != (p.last.err == nil) || next.noReplica != p.last.noReplica {
		defer p.changed()
	}
	p.last = next
}

func (p *pulse) state() beat {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}
