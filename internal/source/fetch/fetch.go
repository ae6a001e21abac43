// Package fetch downloads charts and artifacts from HTTP repositories and OCI registries.
package fetch

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/internal/source"
)

// Timeout bounds one fetch.
const Timeout = 3 * time.Minute

// Options say who fetches. The zero value has no login, and may reach any address.
type Options struct {
	// Credentials is the Secret that credentialsSecretRef names, or nil.
	Credentials *corev1.Secret

	// Allowed, if not nil, limits every address that is asked, also after a redirect.
	Allowed *Prefixes
}

// Archive returns a chart or an artifact that is safe to unpack, and has the digest
// that ref asks for, if any.
func Archive(ctx context.Context, ref source.Ref, opts Options) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	archive, err := download(ctx, ref, opts)
	if err == nil && ref.Digest != "" && source.Digest(archive) != ref.Digest {
		err = fmt.Errorf("it now has the digest %s, and not %s", source.Digest(archive), ref.Digest)
	}
	if err == nil {
		err = source.Check(archive)
	}
	if err != nil {
		return nil, fmt.Errorf("fetching %s: %w", ref.Address(), err)
	}
	return archive, nil
}

func download(ctx context.Context, ref source.Ref, opts Options) ([]byte, error) {
	if err := opts.Allowed.Check(ref); err != nil {
		return nil, err
	}
	transport, err := newTransport(opts)
	if err != nil {
		return nil, err
	}
	defer transport.base.CloseIdleConnections()
	if strings.HasPrefix(ref.URL, ociScheme) {
		return fromRegistry(ctx, ref, transport)
	}
	return fromRepository(ctx, ref, transport)
}

// readAtMost returns tooLarge if there is more than limit to read.
func readAtMost(r io.Reader, limit int, tooLarge error) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge
	}
	return data, err
}
