// Package link is a cluster's connection to its hub: it enrols, keeps one
// stream open, and renews the certificate. It knows nothing of the objects that
// it carries, which a Store holds.
package link

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	callTimeout = 10 * time.Second

	// steadyAfter is how long a stream must last for the backoff to start over.
	steadyAfter = 2 * time.Second

	// eagerFor is how long the backoff does not grow if nobody answers after a
	// stream was lost: a load balancer may go on offering a dead replica.
	eagerFor = 5 * time.Second
)

// backoff waits between 0.25 and 0.5 s at first, and between 5 and 10 s at most.
var backoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: 5 * time.Second}

// Store holds what the hub delivers. Its methods do not block.
type Store interface {
	// Apply, Renew, Keep and Withdraw take the hub's instructions, in order.
	Apply(*linkv1.Apply)
	Renew(*linkv1.Renew)
	Keep(key kinds.Key, orphaned bool)
	Withdraw(key kinds.Key, moved bool)

	// Answered says that the hub has answered the inventory, for every cluster-scoped kind.
	Answered()

	// Keys lists the objects that were delivered.
	Keys() []kinds.Key

	// Status returns an object's status, or nil if the cluster does not have it.
	Status(kinds.Key) *linkv1.ObjectStatus

	// Changed gains a key whenever its Status changes.
	Changed() *wire.Pending
}

// Market is a cluster's part in the trade of capacity.
type Market interface {
	// Offers returns all that the cluster has for sale.
	Offers(context.Context) (*linkv1.Offers, error)

	// OffersChanged receives when that may have changed.
	OffersChanged() <-chan struct{}

	// Serve makes calls on a connection that the hub has welcomed, until ctx ends.
	Serve(context.Context, grpc.ClientConnInterface)
}

// Meter measures a cluster.
type Meter interface {
	// Capacity returns the same pointer until the hub should know something else.
	Capacity(context.Context) (*linkv1.Capacity, error)

	// Due receives when that may have happened.
	Due() <-chan struct{}
}

// Link connects one cluster.
type Link struct {
	// Name is the cluster's name on the hub.
	Name   string
	Hub    settings.Hub
	Store  Store
	Market Market
	Meter  Meter

	// ProcessID tells the hub that a new stream replaces an old one, and is not
	// a clone's.
	ProcessID string

	// Client writes, and API reads, the identity Secret in Namespace.
	Client    client.Writer
	API       client.Reader
	Namespace string

	// Token returns the join token, or "" if there is none.
	Token func(context.Context) string

	// KubernetesVersion returns the cluster's version, or "" if unknown.
	KubernetesVersion func(context.Context) string

	// Warn is called for each new cause that needs a person: a refusal, or any
	// failure before the cluster has enrolled. An outage does not.
	Warn func(message string)

	// Welcomed, if set, is called whenever the hub accepts a stream, with a function that opens a
	// further connection to it. It must not block.
	Welcomed func(dial func() (*grpc.ClientConn, error))

	// Tunnel, if set, serves the hub's requests, through a tunnel that is open as long as the stream.
	// Access tells the hub that those of its users are among them.
	Tunnel http.Handler
	Access bool

	// Changed, if set, is called with nil when the hub accepts a stream, and with the cause when a
	// stream or a try has ended. It must not block.
	Changed func(error)

	// issuedAt is when this process last received a certificate.
	issuedAt time.Time
}

// Run keeps the link up until ctx ends.
func (l *Link) Run(ctx context.Context) {
	defer connected.DeleteLabelValues(l.Name)
	defer certificateExpiry.DeleteLabelValues(l.Name)
	connected.WithLabelValues(l.Name).Set(0)

	var (
		last attempt
		lost time.Time
	)
	for retry := backoff; ctx.Err() == nil; {
		current := l.connect(ctx, status.Code(last.err))
		if l.Changed != nil {
			l.Changed(current.err)
		}
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(current.err, errRenewed):
			last, retry, lost = current, backoff, time.Now()
			continue
		case current.lasted > steadyAfter:
			retry, lost = backoff, time.Now()
		case current.unanswered && time.Since(lost) < eagerFor:
			retry.Duration = 2 * backoff.Duration
		}
		if message := status.Convert(current.err).Message(); current.lasted > 0 || message != status.Convert(last.err).Message() {
			log.FromContext(ctx).Info("Not connected to the hub; retrying", "address", l.Hub.Address, "reason", message)
			if !current.enrolled || isRefusal(current.err) {
				l.Warn(message)
			}
		}
		last = current
		wake.Sleep(ctx, retry.Step())
	}
}

// attempt is how one try to connect went.
type attempt struct {
	err      error
	enrolled bool

	// unanswered is true if no gateway took the connection.
	unanswered bool

	// lasted is how long the stream was open.
	lasted time.Duration
}

// isRefusal reports whether either side has refused the other.
func isRefusal(err error) bool {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.AlreadyExists, codes.InvalidArgument, codes.ResourceExhausted:
		return true
	default:
		// gRPC keeps only the text of a failed handshake.
		return strings.Contains(status.Convert(err).Message(), errUnknownCA.Error())
	}
}

// connect gets a certificate if it needs one, and serves one stream. previous
// is how the last attempt ended.
func (l *Link) connect(ctx context.Context, previous codes.Code) attempt {
	id, err := l.loadIdentity(ctx)
	if err != nil {
		return attempt{err: err, enrolled: true}
	}
	token := id.unspent(l.Token(ctx))
	if id.certificate(l.Name) == nil || previous == codes.Unauthenticated || (previous == codes.PermissionDenied && token != "") {
		renewed, err := l.enroll(ctx, id, token)
		if err != nil {
			return attempt{err: err, enrolled: id.named(l.Hub.CAPin) != nil}
		}
		id = renewed
	}

	certificate := id.certificate(l.Name)
	if certificate == nil {
		return attempt{err: errors.New("the certificate has just expired"), enrolled: true}
	}
	certificateExpiry.WithLabelValues(l.Name).Set(float64(certificate.Leaf.NotAfter.Unix()))

	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	casChanged := wake.New()
	renewing.Go(func() {
		l.renew(ctx, certificate.Leaf, casChanged)
		cancel(errRenewed)
	})
	return l.stream(ctx, id, casChanged)
}
