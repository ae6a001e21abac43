// Package trust holds the gateway's certificates, and the CAs that it accepts.
// There are two of each while a CA is being replaced.
package trust

import (
	"context"
	"crypto/tls"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const reloadInterval = time.Second

// Credentials follow the mounted Secrets, which cert-manager renews.
type Credentials struct {
	dirs        []string
	retainedDir string
	loaded      atomic.Pointer[Material]
}

// Load reads tls.crt, tls.key and ca.crt from dir, and from previousDir unless
// that is empty. retainedDir, unless empty, has the Secret that the Publisher keeps.
func Load(dir, previousDir, retainedDir string) (*Credentials, error) {
	c := &Credentials{dirs: []string{dir}, retainedDir: retainedDir}
	if previousDir != "" {
		c.dirs = append(c.dirs, previousDir)
	}
	return c, c.reload()
}

// Current returns the last valid content of the files.
func (c *Credentials) Current() *Material { return c.loaded.Load() }

// Start follows the files until ctx ends.
func (c *Credentials) Start(ctx context.Context) error {
	var logged string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := c.reload(); err == nil {
			logged = ""
		} else if err.Error() != logged {
			logged = err.Error()
			log.FromContext(ctx).Error(err, "Keeping the serving certificate that was loaded before")
		}
	}, reloadInterval)
	return nil
}

// TLSConfig asks for a client certificate, but leaves its verification to Verify. A cluster that
// enrols has none, and a failed handshake could not tell a spoke what is wrong. The handshake still
// shows that the client has the certificate's key.
func (c *Credentials) TLSConfig() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		ClientAuth:             tls.RequestClientCert,
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return c.Current().servingFor(hello.SupportedProtos), nil
		},
	}
}

func (c *Credentials) reload() error {
	old := c.Current()
	var read []files
	for _, dir := range c.dirs {
		f, err := readFiles(dir)
		if err != nil {
			return err
		}
		read = append(read, f)
	}
	items, err := readRetained(c.retainedDir)
	if err != nil {
		return err
	}
	if old != nil && old.isOf(read, items) {
		return nil
	}
	next, err := newMaterial(read, items)
	if err != nil {
		return err
	}
	c.loaded.Store(next)
	observe(next)
	if old != nil {
		close(old.replaced)
	}
	return nil
}
