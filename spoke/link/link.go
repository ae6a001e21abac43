// Package link is a cluster's connection to its hub: it enrols, keeps one
// stream open, and renews the certificate. It knows nothing of the objects that
// it carries, which a Store holds.
package link

import (
	"context"
	"fmt"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/settings"
)

const (
	callTimeout   = 10 * time.Second
	enrollTimeout = time.Minute

	// steadyAfter is how long a stream must last for the backoff to start over.
	steadyAfter = 2 * time.Second
)

// backoff waits between 0.25 and 0.5 s at first, and between 5 and 10 s at most.
var backoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: 5 * time.Second}

// Store holds what the hub delivers. Its methods do not block.
type Store interface {
	// Apply, Keep and Withdraw take the hub's instructions, in order.
	Apply(*linkv1.Apply)
	Keep(key kinds.Key, orphaned bool)
	Withdraw(kinds.Key)

	// Answered says that the hub has answered the whole inventory.
	Answered()

	// Keys lists the objects that are held.
	Keys() []kinds.Key

	// Holding returns an object's state, or nil if it is not held.
	Holding(kinds.Key) *linkv1.Holding

	// Changed gains a key whenever its Holding changes.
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

// Link connects one cluster.
type Link struct {
	// Name is the cluster's name on the hub.
	Name   string
	Hub    settings.Hub
	Store  Store
	Market Market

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

	// Warn hears of each new reason that needs a person: a refusal, or any
	// failure before the cluster has enrolled. An outage does not.
	Warn func(message string)
}

// Run keeps the link up until ctx ends.
func (l *Link) Run(ctx context.Context) {
	defer connected.DeleteLabelValues(l.Name)
	connected.WithLabelValues(l.Name).Set(0)

	var last attempt
	for retry := backoff; ; {
		current := l.connect(ctx, status.Code(last.err))
		if ctx.Err() != nil {
			return
		}
		if current.lasted > steadyAfter {
			retry = backoff
		}
		if message := status.Convert(current.err).Message(); current.lasted > 0 || message != status.Convert(last.err).Message() {
			log.FromContext(ctx).Info("Not connected to the hub; retrying", "address", l.Hub.Address, "reason", message)
			if !current.enrolled || isRefusal(current.err) {
				l.Warn(message)
			}
		}
		last = current
		select {
		case <-ctx.Done():
			return
		case <-time.After(retry.Step()):
		}
	}
}

// attempt is how one try to connect went.
type attempt struct {
	err      error
	enrolled bool

	// lasted is how long the stream was open.
	lasted time.Duration
}

func isRefusal(err error) bool {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.AlreadyExists, codes.InvalidArgument, codes.ResourceExhausted:
		return true
	default:
		return false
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
			return attempt{err: err, enrolled: id.trusted(l.Hub.CAPin) != nil}
		}
		id = renewed
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go l.renew(ctx, id)
	lasted, err := l.stream(ctx, id)
	return attempt{err: err, enrolled: true, lasted: lasted}
}

// enroll has the hub sign the identity's key, and stores the result.
func (l *Link) enroll(ctx context.Context, id identity, token string) (identity, error) {
	csr, err := id.request(l.Name)
	if err != nil {
		return id, err
	}
	conn, err := l.dial(id)
	if err != nil {
		return id, err
	}
	defer conn.Close()

	ctx, cancel := context.WithTimeout(ctx, enrollTimeout)
	defer cancel()
	issued, err := linkv1.NewEnrollmentServiceClient(conn).Enroll(ctx, &linkv1.EnrollRequest{Csr: csr, Token: token})
	if err != nil {
		return id, err
	}
	renewed := id.with(issued, l.Hub.CAPin, token)
	if renewed.certificate(l.Name) == nil {
		return id, fmt.Errorf("the hub issued a certificate that is not for %q and this key, or has expired by this cluster's clock", l.Name)
	}
	if err := l.Client.Update(ctx, renewed.secret); err != nil {
		return id, fmt.Errorf("storing the certificate: %w", err)
	}
	log.FromContext(ctx).Info("Received a certificate", "name", l.Name)
	return renewed, nil
}

// renew keeps the certificate fresh until ctx ends. The open stream goes on
// with the one that it began with.
func (l *Link) renew(ctx context.Context, id identity) {
	for retry := backoff; ; {
		delay := retry.Step()
		if certificate := id.certificate(l.Name); certificate != nil {
			delay = max(delay, time.Until(renewalTime(certificate.Leaf)))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		stored, err := l.loadIdentity(ctx)
		if err == nil {
			id, err = l.enroll(ctx, stored, "")
		}
		if err == nil {
			retry = backoff
		} else if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not renew the certificate; retrying")
		}
	}
}
