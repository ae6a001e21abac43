package link

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// rig is a link, and the listener behind it.
type rig struct {
	*WithT
	*Link

	hub net.Listener
}

func newRig(t *testing.T) rig {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	hub, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { hub.Close() })
	l, err := Start(t.Context(), hub.Addr().String())
	g.Expect(err).NotTo(HaveOccurred())
	return rig{g, l, hub}
}

func (r rig) dial() (ends [2]net.Conn) {
	var err error
	ends[Spoke], err = net.Dial("tcp", r.Address())
	r.Expect(err).NotTo(HaveOccurred())
	ends[Hub], err = r.hub.Accept()
	r.Expect(err).NotTo(HaveOccurred())
	return ends
}

func (r rig) connect() [2]net.Conn {
	ends := r.dial()
	r.Expect(ends[Spoke].Write([]byte{'!'})).To(Equal(1))
	r.Expect(read(ends[Hub], time.Minute)).To(Equal("!"))
	return ends
}

func read(conn net.Conn, timeout time.Duration) (string, error) {
	_ = conn.SetReadDeadline(time.Now().Add(timeout))
	buffer := make([]byte, 1)
	n, err := conn.Read(buffer)
	return string(buffer[:n]), err
}

func (r rig) expectSilence(conn net.Conn) {
	r.Expect(read(conn, 100*time.Millisecond)).Error().To(MatchError(os.ErrDeadlineExceeded))
}

func TestCutClosesOldAndNewConnections(t *testing.T) {
	r := newRig(t)
	old := r.connect()
	r.Cut()
	for _, ends := range [][2]net.Conn{old, r.dial()} {
		r.Expect(read(ends[Spoke], time.Minute)).Error().To(MatchError(io.EOF))
		r.Expect(read(ends[Hub], time.Minute)).Error().To(MatchError(io.EOF))
	}
	r.Eventually(r.InUse).Should(BeFalse())
	r.Mend()
	r.connect()
}

func TestStallDelaysBytesAndTheClose(t *testing.T) {
	r := newRig(t)
	ends := r.connect()
	r.Stall()
	r.Expect(ends[Hub].Write([]byte{'?'})).To(Equal(1))
	r.Expect(ends[Hub].Close()).To(Succeed())
	r.expectSilence(ends[Spoke])
	r.Mend()
	r.Expect(read(ends[Spoke], time.Minute)).To(Equal("?"))
	r.Expect(read(ends[Spoke], time.Minute)).Error().To(MatchError(io.EOF))
}

func TestHalfOpenTellsOnlyOneEnd(t *testing.T) {
	for _, left := range []End{Spoke, Hub} {
		r := newRig(t)
		ends := r.connect()
		hungUp := r.HalfOpen(left)
		r.Expect(hungUp).To(HaveLen(1))
		r.Expect(read(ends[1-left], time.Minute)).Error().To(MatchError(io.EOF))
		r.Expect(ends[left].Write([]byte{'?'})).To(Equal(1))
		r.connect()
		r.Cut()
		r.expectSilence(ends[left])
		r.Expect(hungUp[0]).NotTo(BeClosed())

		r.Expect(ends[left].Close()).To(Succeed())
		r.Eventually(hungUp[0]).Should(BeClosed())
	}
}
