package sources

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// pieceBytes is all that a download holds in memory while its spoke is slow to read. With its
	// header, a piece fits a buffer of 32 KiB.
	pieceBytes = 32<<10 - 16

	// cachedChunks bounds the chunks that a replica keeps in memory, at under 1 MiB each.
	cachedChunks = 48

	maxDownloadsPerSpoke = 4

	readTimeout = 30 * time.Second
)

// Service sends spokes the archives that the leader has stored.
type Service struct {
	linkv1.UnimplementedSourceServiceServer

	catalog  *placement.Catalog
	store    source.Store
	identify func(context.Context) (*hubv1.Spoke, error)

	downloads limit.Counts
	chunks    *lru.Cache
	reads     singleflight.Group
}

type chunk struct {
	data []byte
	last bool
}

// NewService returns the service. api must not be cached. identify gives the Spoke that makes a call.
func NewService(api client.Client, catalog *placement.Catalog, identify func(context.Context) (*hubv1.Spoke, error)) *Service {
	return &Service{catalog: catalog, store: storeOf(api, catalog), identify: identify, chunks: lru.New(cachedChunks)}
}

// Download implements linkv1.SourceServiceServer.
func (s *Service) Download(request *linkv1.DownloadRequest, stream linkv1.SourceService_DownloadServer) error {
	spoke, err := s.identify(stream.Context())
	if err != nil {
		return err
	}
	pin, placed := s.catalog.PinFor(wire.KeyOf(request.GetKey()), spoke, request.GetDigest())
	if !placed {
		return status.Error(codes.PermissionDenied, "no policy places that archive on this cluster")
	}
	release, ok := s.downloads.Take(spoke.Name, maxDownloadsPerSpoke)
	if !ok {
		return limit.Downloads.Refuse("a cluster may download %d archives at once", maxDownloadsPerSpoke)
	}
	defer release()

	var piece []byte // Send has encoded it by the time that it returns.
	for offset, done := int(request.GetOffset()), false; !done; {
		switch piece, done, err = s.piece(piece[:0], pin.Digest, offset); {
		case errors.Is(err, source.ErrMissing) && pin.Error != "":
			return status.Error(codes.FailedPrecondition, pin.Error)
		case err != nil:
			return status.Error(codes.Unavailable, err.Error())
		}
		if err := stream.Send(&linkv1.DownloadResponse{Data: piece}); err != nil {
			return err
		}
		offset += len(piece)
	}
	return nil
}

// piece copies the bytes at an offset to a buffer, so that a slow download keeps no chunk
// in memory, and says whether they end the archive.
func (s *Service) piece(buffer []byte, digest string, offset int) (piece []byte, last bool, _ error) {
	// At the end of a chunk, only that chunk says whether another follows.
	index := max(offset-1, 0) / source.ChunkBytes
	c, err := s.chunk(digest, index)
	if err == nil && !c.last && offset == (index+1)*source.ChunkBytes {
		index++
		c, err = s.chunk(digest, index)
	}
	if err != nil {
		return nil, false, err
	}
	from := min(offset-index*source.ChunkBytes, len(c.data))
	to := min(from+pieceBytes, len(c.data))
	return append(buffer, c.data[from:to]...), from == to || (c.last && to == len(c.data)), nil
}

// chunk reads a chunk once for all the spokes that want it at the same time.
func (s *Service) chunk(digest string, index int) (chunk, error) {
	key := fmt.Sprint(digest, "/", index)
	if cached, ok := s.chunks.Get(key); ok {
		return cached.(chunk), nil
	}
	read, err, _ := s.reads.Do(key, func() (any, error) {
		// The read is shared, so it must not end with the download that began it.
		ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
		defer cancel()
		data, last, err := s.store.Chunk(ctx, digest, index)
		if err == nil {
			s.chunks.Add(key, chunk{data, last})
		}
		return chunk{data, last}, err
	})
	return read.(chunk), err
}
