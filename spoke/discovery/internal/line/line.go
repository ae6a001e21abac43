// Package line is one cluster's line to the hub's market, which comes and goes
// with its link.
package line

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	callTimeout = 5 * time.Second

	// RetryInterval is how soon a call that failed is made again.
	RetryInterval = time.Second
)

// Each of these is followed by a call of Listener.Connected, if it ever passes.
var (
	errNoHub        = errors.New("this cluster has no hub; set hub.address in its spoke chart")
	errDisconnected = errors.New("this cluster is not connected to its hub")
)

// Listener hears from the hub. Its methods must not block.
type Listener interface {
	// Connected says that anything may have changed.
	Connected(context.Context)

	// Noticed says what has changed since.
	Noticed(context.Context, *linkv1.WatchResponse)
}

// Line makes calls to the hub.
type Line struct {
	listeners []Listener

	mu     sync.Mutex
	client linkv1.MarketServiceClient
	down   error
}

// New returns a line that is down.
func New(hasHub bool) *Line {
	if !hasHub {
		return &Line{down: errNoHub}
	}
	return &Line{down: errDisconnected}
}

// Listen adds a listener. It must come before Serve.
func (l *Line) Listen(listener Listener) { l.listeners = append(l.listeners, listener) }

// Down says why no call can be made, or returns nil.
func (l *Line) Down() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.down
}

// Serve keeps the line up on a connection until ctx ends.
func (l *Line) Serve(ctx context.Context, conn grpc.ClientConnInterface) {
	for {
		l.watch(ctx, linkv1.NewMarketServiceClient(conn))
		l.set(nil, errDisconnected)
		select {
		case <-ctx.Done():
			return
		case <-time.After(RetryInterval):
		}
	}
}

// watch returns when the stream ends, for whatever cause.
func (l *Line) watch(ctx context.Context, client linkv1.MarketServiceClient) {
	stream, err := client.Watch(ctx, &linkv1.WatchRequest{})
	if err != nil {
		return
	}
	for first := true; ; first = false {
		notice, err := stream.Recv()
		if err != nil {
			return
		}
		l.set(client, nil)
		for _, listener := range l.listeners {
			if first {
				listener.Connected(ctx)
			}
			listener.Noticed(ctx, notice)
		}
	}
}

func (l *Line) set(client linkv1.MarketServiceClient, down error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.client, l.down = client, down
}

// Call makes one call, given as a method expression of the client.
func Call[Request, Response any](
	ctx context.Context, l *Line,
	method func(linkv1.MarketServiceClient, context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (Response, error) {
	l.mu.Lock()
	client, down := l.client, l.down
	l.mu.Unlock()
	if down != nil {
		var none Response
		return none, down
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return method(client, ctx, request)
}

// Retry returns when to make a failed call again. Zero means that a Listener
// will hear when.
func Retry(err error) time.Duration {
	if _, called := status.FromError(err); err == nil || !called {
		return 0
	}
	return RetryInterval
}

// Explain returns a failed call's cause, for a person.
func Explain(err error) string { return status.Convert(err).Message() }
