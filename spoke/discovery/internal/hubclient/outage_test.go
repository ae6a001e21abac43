package hubclient

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/grpc"

	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// lapsing is a connection to a hub that answers one Watch, and is gone a minute later.
type lapsing struct {
	grpc.ClientConnInterface
	grpc.ClientStream

	reads int
}

func (l *lapsing) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return l, nil
}
func (*lapsing) SendMsg(any) error { return nil }
func (*lapsing) CloseSend() error  { return nil }
func (l *lapsing) RecvMsg(any) error {
	switch l.reads++; l.reads {
	case 1:
		return nil
	case 2:
		time.Sleep(time.Minute) // The bubble's clock is fake.
	}
	return errDisconnected
}

type news chan string

func (n news) Connected(context.Context)                    { n <- "connected" }
func (n news) Disconnected(context.Context)                 { n <- "disconnected" }
func (news) Noticed(context.Context, *linkv1.WatchResponse) {}

func TestAnOutageIsToldOnceAndCountsFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, c, heard := NewWithT(t), New(true), make(news, 10)
		c.Listen(heard)
		go c.Serve(t.Context(), &lapsing{})
		g.Expect(<-heard).To(Equal("connected"))
		g.Expect(c.Outage(time.Now().Add(time.Second))).To(BeZero())
		g.Expect(<-heard).To(Equal("disconnected"))
		time.Sleep(time.Hour)
		g.Expect(c.Outage(time.Now())).To(Equal(time.Hour))
		g.Expect(heard).To(BeEmpty())
	})
}
