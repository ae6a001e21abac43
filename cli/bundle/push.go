package bundle

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content/memory"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/fetch"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/yamltext"
)

const (
	ociScheme = "oci://"

	// The media types that `flux push artifact` writes.
	configMediaType  = "application/vnd.cncf.flux.config.v1+json"
	contentMediaType = "application/vnd.cncf.flux.content.v1.tar+gzip"

	pushTimeout = 10 * time.Minute
)

// moveToRegistry replaces a spec's manifests, which have no Secret's data, with an artifact.
func (c *creation) moveToRegistry(ctx context.Context, spec *spokev1.BundleSpec) error {
	objects, err := bundle.Manifests(spec, nil, "")
	if err != nil {
		return err
	}
	if spec.Patches, err = c.placeholderPatches(objects); err != nil {
		return err
	}
	archive, err := pack(objects)
	if err != nil {
		return err
	}
	address, err := push(ctx, c.push, c.plainHTTP, archive)
	if err != nil {
		return fmt.Errorf("pushing to %s: %w", c.push[strings.LastIndex(c.push, "@")+1:], explainRefusal(err))
	}
	fmt.Fprintf(c.notes, "Pushed %s to %s\n", text.Count(len(objects), "object"), address)
	spec.Manifests, spec.Artifact = nil, &spokev1.Artifact{URL: address, Remote: c.remote()}
	return nil
}

// pack returns a gzipped tarball with no time or owner, so the same objects give the same bytes.
func pack(objects []*bundle.Object) ([]byte, error) {
	var manifests, archive bytes.Buffer
	for _, obj := range objects {
		data, err := yamltext.Marshal(obj.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", bundle.Describe(obj), err)
		}
		manifests.WriteString("---\n")
		manifests.Write(data)
	}
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	if err := files.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: "manifests.yaml", Mode: 0o644, Size: int64(manifests.Len())}); err != nil {
		return nil, err
	}
	_, err := manifests.WriteTo(files)
	if err := errors.Join(err, files.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	if archive.Len() > source.MaxBytes {
		return nil, source.ErrTooLarge
	}
	return archive.Bytes(), source.Check(archive.Bytes())
}

// push returns the artifact's URL. That ends in a digest, so other content under the same tag
// makes a new revision, and an earlier revision can still be fetched.
func push(ctx context.Context, address string, plainHTTP bool, archive []byte) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	repository, err := remote.NewRepository(strings.TrimPrefix(address, ociScheme))
	if err != nil || strings.Contains(address, "@") {
		return "", errors.New("write the address as oci://HOST/REPOSITORY:TAG, with the repository in lower case, and no login or digest")
	}
	logins, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return "", fmt.Errorf("reading Docker's logins: %w", err)
	}
	repository.Client = &auth.Client{Client: retry.DefaultClient, Cache: auth.NewCache(), Credential: credentials.Credential(logins)}
	repository.PlainHTTP = plainHTTP || fetch.SpeaksPlainHTTP(ctx, repository.Reference.Host())

	// A registry may delete what has no tag.
	target := repository.Reference
	target.Reference = cmp.Or(target.Reference, strings.TrimPrefix(source.Digest(archive), "sha256:")[:12])
	local, err := layOut(ctx, archive, target.Reference)
	if err != nil {
		return "", err
	}
	manifest, err := oras.Copy(ctx, local, target.Reference, repository, target.Reference, oras.DefaultCopyOptions)
	return ociScheme + target.String() + "@" + manifest.Digest.String(), err
}

// layOut returns a store in which a tag names the archive's artifact.
func layOut(ctx context.Context, archive []byte, tag string) (*memory.Store, error) {
	store := memory.New()
	config, configErr := oras.PushBytes(ctx, store, configMediaType, []byte("{}"))
	layer, layerErr := oras.PushBytes(ctx, store, contentMediaType, archive)
	if err := errors.Join(configErr, layerErr); err != nil {
		return nil, err
	}
	manifest, err := oras.PackManifest(ctx, store, oras.PackManifestVersion1_0, "", oras.PackManifestOptions{
		ConfigDescriptor: &config, Layers: []ocispec.Descriptor{layer},
		ManifestAnnotations: map[string]string{ocispec.AnnotationCreated: time.Unix(0, 0).UTC().Format(time.RFC3339)},
	})
	if err != nil {
		return nil, err
	}
	return store, store.Tag(ctx, manifest, tag)
}

// explainRefusal adds the fix to a registry's usual refusals.
func explainRefusal(err error) error {
	answer, answered := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return errors.New("the registry asks for a login; run docker login")
	case answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		return fmt.Errorf("%w; run docker login as a user who may push there", err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the registry has no TLS; pass --plain-http")
	}
	return err
}
