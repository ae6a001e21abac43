package tunnel

import (
	"io"
	"net"
	"testing"

	. "github.com/onsi/gomega"
)

func sessions(t *testing.T) (hub, spoke Session) {
	g := NewWithT(t)
	here, there := net.Pipe()
	spoke, err := SpokeSession(there)
	g.Expect(err).NotTo(HaveOccurred())
	hub, err = HubSession(here)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { hub.Close() })
	return hub, spoke
}

func TestClosingAConnectionFreesAWriterThatNobodyRead(t *testing.T) {
	g := NewWithT(t)
	hub, spoke := sessions(t)
	near, err := hub.Open()
	g.Expect(err).NotTo(HaveOccurred())
	far, err := spoke.Accept()
	g.Expect(err).NotTo(HaveOccurred())
	written := make(chan error)
	go func() {
		_, err := far.Write(make([]byte, 4*windowBytes))
		written <- err
	}()
	g.Expect(near.Read(make([]byte, 1))).To(Equal(1))

	g.Expect(near.Close()).To(Succeed())
	g.Expect(io.ReadAll(far)).To(BeEmpty())
	g.Expect(<-written).To(HaveOccurred())
}

func TestASpokeCannotOpenConnectionsToTheHub(t *testing.T) {
	g := NewWithT(t)
	hub, spoke := sessions(t)
	// The answer to this comes after the hub has said so.
	g.Expect(spoke.Ping()).Error().To(Succeed())
	g.Expect(spoke.Open()).Error().To(HaveOccurred())
	g.Expect(hub.NumStreams()).To(BeZero())
}
