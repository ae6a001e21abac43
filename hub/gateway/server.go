package gateway

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/wire"
)

const (
	handshakeTimeout = 10 * time.Second
	idleTimeout      = time.Minute

	// maxMessageBytes bounds one message from a spoke.
	maxMessageBytes = 1 << 20

	maxHeaderBytes = 16 << 10

	// maxCallsPerConnection allows for the Sync and Watch streams, and for calls to the market.
	maxCallsPerConnection = 32

	// windowBytes bounds what is buffered of a call that is not being read. A
	// fixed window also spares each heartbeat the ping by which gRPC would size it.
	windowBytes = 64 << 10

	// writeBufferBytes is held by each connection that has something to send, as all have at once when
	// a policy changes.
	writeBufferBytes = 8 << 10
)

func newServer(trusted *trust.Credentials, tunnels *handOff) *grpc.Server {
	return grpc.NewServer(
		grpc.Creds(newConnectionLimiter(trusted, tunnels)),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: wire.HeartbeatInterval / 2}),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(2*windowBytes),
		// TLS buffers already, and this would cost 32 KiB for each spoke.
		grpc.ReadBufferSize(0),
		grpc.WriteBufferSize(writeBufferBytes),
	)
}
