package tunnel

import (
	"net"
	"testing"

	"github.com/libp2p/go-yamux/v5"
	. "github.com/onsi/gomega"
)

func sessions(t *testing.T) (hub Session, spoke net.Listener) {
	g := NewWithT(t)
	here, there := net.Pipe()
	spoke, err := Listen(there)
	g.Expect(err).NotTo(HaveOccurred())
	hub, err = NewSession(here)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { hub.Close() })
	return hub, spoke
}

func TestClosingAConnectionFreesAWriterThatNobodyRead(t *testing.T) {
	g := NewWithT(t)
	hub, spoke := sessions(t)
	near, err := hub.Open(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	far, err := spoke.Accept()
	g.Expect(err).NotTo(HaveOccurred())
	written := make(chan error)
	go func() {
		_, err := far.Write(make([]byte, 4*maxWindowBytes))
		written <- err
	}()
	g.Expect(near.Read(make([]byte, 1))).To(Equal(1))

	g.Expect(near.Close()).To(Succeed())
	g.Expect(<-written).To(HaveOccurred())
	g.Expect(hub.NumStreams()).To(BeZero())
}

func TestASpokeCannotOpenConnectionsToTheHub(t *testing.T) {
	g := NewWithT(t)
	hub, spoke := sessions(t)
	conn, err := spoke.(*yamux.Session).Open(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(conn.Read(make([]byte, 1))).Error().To(MatchError(yamux.ErrStreamReset))
	g.Expect(hub.NumStreams()).To(BeZero())
}
