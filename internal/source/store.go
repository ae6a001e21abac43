package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An archive is stored in chunks, each a Secret, because a private source may hold
// secrets. This is a stored format.
const (
	// SecretType is the type of those Secrets.
	SecretType = "hubward.dev/source"

	// ChunkBytes is the size of every chunk but the last.
	ChunkBytes = 960 << 10

	chunkKey         = "chunk"
	digestAnnotation = "hubward.dev/digest"
	countAnnotation  = "hubward.dev/chunks"
)

// ErrMissing means that a store lacks an archive, or a part of it.
var ErrMissing = errors.New("the archive is not stored")

// Store keeps archives in one namespace, by their digest.
type Store struct {
	Writer    client.Writer
	Namespace string

	// API must not be cached.
	API client.Reader
}

func (s Store) chunkKey(digest string, index int) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace, Name: fmt.Sprintf("source-%s-%d", strings.TrimPrefix(digest, "sha256:"), index)}
}

// FirstChunk names the Secret whose creation completes an archive.
func (s Store) FirstChunk(digest string) client.ObjectKey { return s.chunkKey(digest, 0) }

// Put stores an archive. The first chunk is written last, so a reader that finds it finds all.
func (s Store) Put(ctx context.Context, archive []byte) error {
	digest, chunks := Digest(archive), slices.Collect(slices.Chunk(archive, ChunkBytes))
	for i, chunk := range slices.Backward(chunks) {
		key := s.chunkKey(digest, i)
		if err := s.Writer.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, Name: key.Name,
				Annotations: map[string]string{digestAnnotation: digest, countAnnotation: strconv.Itoa(len(chunks))},
			},
			Type: SecretType, Immutable: new(true), Data: map[string][]byte{chunkKey: chunk},
		}); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("storing the archive in the Secret %s: %w", key, err)
		}
	}
	return nil
}

// Chunk returns one chunk of an archive, and says whether it is the last.
func (s Store) Chunk(ctx context.Context, digest string, index int) (chunk []byte, last bool, _ error) {
	secret, key := &corev1.Secret{}, s.chunkKey(digest, index)
	if err := s.API.Get(ctx, key, secret); apierrors.IsNotFound(err) {
		return nil, false, ErrMissing
	} else if err != nil {
		return nil, false, fmt.Errorf("reading the Secret %s: %w", key, err)
	}
	return secret.Data[chunkKey], secret.Annotations[countAnnotation] == strconv.Itoa(index+1), nil
}

// Get returns an archive.
func (s Store) Get(ctx context.Context, digest string) (archive []byte, _ error) {
	for index, last := 0, false; !last; index++ {
		chunk, isLast, err := s.Chunk(ctx, digest, index)
		if err != nil {
			return nil, err
		}
		archive, last = append(archive, chunk...), isLast
	}
	if Digest(archive) != digest {
		return nil, fmt.Errorf("the Secret %s and its further chunks do not have the digest %s; delete them", s.chunkKey(digest, 0), digest)
	}
	return archive, nil
}

// Digests returns the archives that are stored whole.
func (s Store) Digests(ctx context.Context) (sets.Set[string], error) {
	all, err := s.list(ctx)
	whole := sets.New[string]()
	for digest, chunks := range all {
		if chunks[0].Annotations[countAnnotation] == strconv.Itoa(len(chunks)) {
			whole.Insert(digest)
		}
	}
	return whole, err
}

// list returns the chunks by digest. A copy under another name is not among them.
func (s Store) list(ctx context.Context) (map[string][]*metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	if err := s.API.List(ctx, list, client.InNamespace(s.Namespace), client.MatchingFields{"type": SecretType}); err != nil {
		return nil, fmt.Errorf("listing the stored archives: %w", err)
	}
	chunks := map[string][]*metav1.PartialObjectMetadata{}
	for i := range list.Items {
		chunk := &list.Items[i]
		digest := chunk.Annotations[digestAnnotation]
		if index, _ := strconv.Atoi(chunk.Name[strings.LastIndex(chunk.Name, "-")+1:]); chunk.Name == s.chunkKey(digest, index).Name {
			chunks[digest] = append(chunks[digest], chunk)
		}
	}
	return chunks, nil
}

// Sweeper deletes the archives that nothing has used for a while. The delay covers an
// archive whose user a cache does not show yet, and a rollback.
type Sweeper struct {
	Store Store
	Delay time.Duration

	unusedSince map[string]time.Time
}

// Sweep returns when to call it again, or zero if every archive is in use.
func (s *Sweeper) Sweep(ctx context.Context, inUse sets.Set[string], now time.Time) (time.Duration, error) {
	all, err := s.Store.list(ctx)
	if err != nil {
		return 0, err
	}
	unusedSince := map[string]time.Time{}
	for digest, chunks := range all {
		since, known := s.unusedSince[digest]
		switch {
		case inUse.Has(digest):
		case !known:
			unusedSince[digest] = now
		case now.Sub(since) < s.Delay:
			unusedSince[digest] = since
		default:
			for _, chunk := range chunks {
				if err := s.Store.Writer.Delete(ctx, &corev1.Secret{ObjectMeta: chunk.ObjectMeta}, client.Preconditions{UID: &chunk.UID}); client.IgnoreNotFound(err) != nil {
					return 0, fmt.Errorf("deleting the Secret %s: %w", chunk.Name, err)
				}
			}
		}
	}
	if s.unusedSince = unusedSince; len(unusedSince) == 0 {
		return 0, nil
	}
	return s.Delay, nil
}
