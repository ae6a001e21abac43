package process

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that the kernel gives to outgoing
// connections, which could otherwise take one while its program is down.
const firstPort, lastPort = 20000, 32000

// Port is a TCP port on loopback that no other lab on this machine will pick.
type Port struct {
	// claim is the UDP port of the same number: a lock that dies with the lab.
	claim net.PacketConn
}

// ReservePort picks a free port.
func ReservePort() (*Port, error) {
	for range 1000 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.N(lastPort-firstPort)))
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return &Port{claim: claim}, nil
		}
		claim.Close()
	}
	return nil, errors.New("found no free port on 127.0.0.1: is the loopback interface up?")
}

// Address returns the port as host:port.
func (p *Port) Address() string { return p.claim.LocalAddr().String() }

// Number returns the port's number, in decimal.
func (p *Port) Number() string { return strconv.Itoa(p.claim.LocalAddr().(*net.UDPAddr).Port) }

// Release lets others pick the port.
func (p *Port) Release() { p.claim.Close() }
