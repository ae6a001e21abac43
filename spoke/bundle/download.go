package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/failures"
)

// downloadTimeout bounds one attempt. The next goes on where it ended.
const downloadTimeout = 5 * time.Minute

var errSilent = fmt.Errorf("the hub sent nothing for %s", wire.SilenceTimeout)

// downloader remembers the downloads of one cluster.
type downloader struct {
	// partial maps a bundle's key to the *download that was interrupted.
	partial sync.Map

	// flights lets bundles that need one archive share its download.
	flights singleflight.Group
}

type download struct {
	digest string
	data   []byte
}

// ensureArchive downloads a delivered bundle's archive, unless the cluster has it.
func (b *Bundles) ensureArchive(ctx context.Context, key kinds.Key, obj spokev1.AnyBundle) error {
	ref := source.Of(obj.GetBundleSpec())
	// The engine says when it lacks an archive, as after somebody has deleted that.
	rendered := obj.GetStatus().ObservedGeneration == obj.GetGeneration() && conditions.GetReason(obj, meta.ReadyCondition) != reasons.SourcePending
	if ref == nil || rendered || obj.GetAnnotations()[spokev1.DeliveredAsAnnotation] != key.String() || b.dial.Load() == nil {
		b.partial.Delete(key)
		return nil
	}
	_, err, _ := b.flights.Do(ref.Digest, func() (any, error) {
		if stored, err := b.store.Digests(ctx); err != nil || stored.Has(ref.Digest) {
			return nil, err
		}
		d := &download{digest: ref.Digest}
		if earlier, ok := b.partial.LoadAndDelete(key); ok && earlier.(*download).digest == d.digest {
			d = earlier.(*download)
		}
		if err := b.receive(ctx, key, d); err != nil {
			b.partial.Store(key, d)
			return nil, err
		}
		if source.Digest(d.data) != d.digest {
			return nil, fmt.Errorf("what the hub sent does not have the digest %s", d.digest)
		}
		log.FromContext(ctx).Info("Received an archive from the hub", "digest", d.digest, "bytes", len(d.data))
		return nil, b.store.Put(ctx, d.data)
	})
	return err
}

// receive uses a connection of its own, so that the link's messages never queue behind an archive.
func (b *Bundles) receive(ctx context.Context, key kinds.Key, d *download) error {
	conn, err := (*b.dial.Load())()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(wire.SilenceTimeout, func() { cancel(errSilent) })
	defer silence.Stop()

	stream, err := linkv1.NewSourceServiceClient(conn).Download(ctx, &linkv1.DownloadRequest{Key: wire.Key(key), Digest: d.digest, Offset: uint32(len(d.data))})
	for err == nil {
		var piece *linkv1.DownloadResponse
		piece, err = stream.Recv()
		if d.data = append(d.data, piece.GetData()...); len(d.data) > source.MaxBytes {
			d.data, err = nil, source.ErrTooLarge
		}
		silence.Reset(wire.SilenceTimeout)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

// downloadProblem counts as failed only what no retry mends: an archive that the hub has lost for
// good, or one that the cluster refuses to store.
func downloadProblem(err error) spokev1.NodeProblem {
	fromHub, ok := status.FromError(err)
	switch {
	case !ok:
		return failures.Of(err)
	case fromHub.Code() == codes.FailedPrecondition:
		return spokev1.NodeProblem{State: spokev1.StateFailed, Reason: reasons.SourceFailed, Message: fromHub.Message()}
	default:
		return spokev1.NodeProblem{State: spokev1.StateProgressing, Reason: reasons.SourcePending, Message: "receiving the archive from the hub: " + fromHub.Message()}
	}
}
