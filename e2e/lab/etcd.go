package lab

import (
	"context"
	"errors"
	"os"
	"syscall"
)

// CopyEtcd saves the cluster's store as it is now, for RestoreEtcd.
func (c *Cluster) CopyEtcd() error {
	if err := errors.Join(os.RemoveAll(c.path("etcd-copy")), c.etcd.Signal(syscall.SIGSTOP)); err != nil {
		return err
	}
	return errors.Join(os.CopyFS(c.path("etcd-copy"), os.DirFS(c.path("etcd"))), c.etcd.Signal(syscall.SIGCONT))
}

// RestoreEtcd takes the cluster back to its last CopyEtcd, resourceVersions and
// all. As Kubernetes requires, the API server is down meanwhile. The pods go on.
func (c *Cluster) RestoreEtcd(ctx context.Context) error {
	c.StopAPIServer()
	if err := c.ReplaceEtcd(ctx); err != nil {
		return err
	}
	return c.StartAPIServer(ctx)
}

// ReplaceEtcd is RestoreEtcd for a caller that stops and starts the API server itself.
func (c *Cluster) ReplaceEtcd(ctx context.Context) error {
	c.etcdHeld.Store(true)
	c.etcd.Kill()
	if err := errors.Join(os.RemoveAll(c.path("etcd")), os.Rename(c.path("etcd-copy"), c.path("etcd"))); err != nil {
		return err
	}
	c.etcdHeld.Store(false)
	return await(ctx, "the etcd of "+c.Name, func(context.Context) error { return readiness(c.etcd) })
}
