package lab

import (
	"context"
	"syscall"
)

// Freeze hangs the API server: it accepts connections, and answers nothing.
func (c *Cluster) Freeze() error { return c.apiServer.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (c *Cluster) Thaw() error { return c.apiServer.Signal(syscall.SIGCONT) }

// StopAPIServer kills the API server with SIGKILL, and keeps it down until
// StartAPIServer. etcd and the pods go on.
func (c *Cluster) StopAPIServer() {
	c.apiServerHeld.Store(true)
	c.apiServer.Kill()
}

// StartAPIServer undoes StopAPIServer, and waits until the server is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	c.apiServerHeld.Store(false)
	return await(ctx, "the API server of "+c.Name, func(context.Context) error { return readiness(c.apiServer) })
}

// Destroy kills all of the cluster's processes for good, and returns once they
// are gone. Its logs stay, and so does its GatewayAddress, for a successor.
func (c *Cluster) Destroy() {
	c.end()
	c.running.Wait()
}
