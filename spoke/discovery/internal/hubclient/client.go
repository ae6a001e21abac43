// Package hubclient calls the hub's market for one cluster, whenever that cluster's
// link is up.
package hubclient

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	callTimeout = 5 * time.Second

	// RetryInterval is how soon a call that failed is made again.
	RetryInterval = time.Second
)

// Calls that fail with these errors need no retry, because Listener.Connected follows
// once the link is up.
var (
	errNoHub        = errors.New("this cluster has no hub; set hub.address in its spoke chart")
	errDisconnected = errors.New("this cluster is not connected to its hub")
)

// Listener hears from the hub. Its methods must not block.
type Listener interface {
	// Connected says that anything may have changed.
	Connected(context.Context)

	// Disconnected says that no call can be made until Connected.
	Disconnected(context.Context)

	// Noticed says what has changed since.
	Noticed(context.Context, *linkv1.WatchResponse)
}

// Client makes calls to the hub.
type Client struct {
	listeners []Listener

	mu     sync.Mutex
	client linkv1.MarketServiceClient
	down   error

	// upUntil is when the client was last connected, or else when it was made.
	upUntil time.Time
}

// New returns a client that is not connected.
func New(hasHub bool) *Client {
	if !hasHub {
		return &Client{down: errNoHub, upUntil: time.Now()}
	}
	return &Client{down: errDisconnected, upUntil: time.Now()}
}

// Listen adds a listener. It must come before Serve.
func (c *Client) Listen(listener Listener) { c.listeners = append(c.listeners, listener) }

// Down says why no call can be made, or returns nil.
func (c *Client) Down() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.down
}

// Outage returns for how long no call could be made.
func (c *Client) Outage(now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down == nil {
		return 0
	}
	return now.Sub(c.upUntil)
}

// Serve uses a connection until ctx ends.
func (c *Client) Serve(ctx context.Context, conn grpc.ClientConnInterface) {
	for ctx.Err() == nil {
		c.watch(ctx, linkv1.NewMarketServiceClient(conn))
		if c.Down() == nil {
			c.set(nil, errDisconnected)
			for _, listener := range c.listeners {
				listener.Disconnected(context.WithoutCancel(ctx))
			}
		}
		wake.Sleep(ctx, RetryInterval)
	}
}

// watch returns when the stream ends, for whatever cause.
func (c *Client) watch(ctx context.Context, client linkv1.MarketServiceClient) {
	stream, err := client.Watch(ctx, &linkv1.WatchRequest{})
	if err != nil {
		return
	}
	for first := true; ; first = false {
		notice, err := stream.Recv()
		if err != nil {
			return
		}
		c.set(client, nil)
		for _, listener := range c.listeners {
			if first {
				listener.Connected(ctx)
			}
			listener.Noticed(ctx, notice)
		}
	}
}

func (c *Client) set(client linkv1.MarketServiceClient, down error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.client, c.down, c.upUntil = client, down, time.Now()
}

// Call makes one call, given as a method expression of the client.
func Call[Request, Response any](
	ctx context.Context, c *Client,
	method func(linkv1.MarketServiceClient, context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (Response, error) {
	c.mu.Lock()
	client, down := c.client, c.down
	c.mu.Unlock()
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

// Reason returns a failed call's cause, for a condition.
func Reason(err error) string {
	if status.Code(err) == codes.ResourceExhausted {
		return reasons.LimitReached
	}
	return reasons.HubUnreachable
}
