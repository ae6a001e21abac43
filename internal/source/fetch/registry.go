package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/hubward/hubward/internal/source"
)

const (
	ociScheme = "oci://"

	maxTags = 100_000
)

// splitTag splits a URL before the tag or digest at its end, if it has one.
func splitTag(address string) (repository, tag string) {
	last := strings.LastIndex(address, "/")
	if i := strings.IndexAny(address[last+1:], ":@"); i >= 0 {
		return address[:last+1+i], address[last+1+i:]
	}
	return address, ""
}

// fromRegistry downloads the layer of a chart or an artifact.
func fromRegistry(ctx context.Context, ref source.Ref, t *transport) ([]byte, error) {
	address := ref.URL
	if ref.Chart != "" {
		address += "/" + ref.Chart
	}
	repository, err := remote.NewRepository(strings.TrimPrefix(address, ociScheme))
	if err != nil {
		return nil, err
	}
	host := repository.Reference.Host()
	username, password, err := t.login(host)
	if err != nil {
		return nil, err
	}
	// The registry's API and its token service are not under the source's own prefix. A
	// redirect is exempt only within the same repository.
	t.exempt = func(r *http.Request) bool {
		return r.URL.Host == host && (r.Response == nil || covers(r.URL.Scheme+"://"+host+"/v2/"+repository.Reference.Repository, r.URL))
	}
	repository.Client = &auth.Client{
		Client:     &http.Client{Transport: t},
		Cache:      auth.NewCache(), // The default one would lend a policy's token to every other.
		Credential: auth.StaticCredential(host, auth.Credential{Username: username, Password: password}),
	}
	repository.PlainHTTP = ref.PlainHTTP || SpeaksPlainHTTP(ctx, host)

	archive, err := pull(ctx, repository, ref)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // After a redirect, the URL may have a token in its query.
	}
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		err = describeAnswer(*answer)
	}
	if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		err = errors.New("the registry asks for a login; set credentialsSecretRef")
	}
	return archive, err
}

// describeAnswer leaves out the URL's query, which after a redirect may have a token.
func describeAnswer(answer errcode.ErrorResponse) error {
	answer.URL = &url.URL{Scheme: answer.URL.Scheme, Host: answer.URL.Host, Path: answer.URL.Path}
	if answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden {
		return fmt.Errorf("%w; check credentialsSecretRef", &answer)
	}
	return &answer
}

// SpeaksPlainHTTP reports whether a registry is on loopback, and has no TLS. Docker and
// containerd reach such a registry without being told, too.
func SpeaksPlainHTTP(ctx context.Context, host string) bool {
	if name := (&url.URL{Host: host}).Hostname(); name != "localhost" && !net.ParseIP(name).IsLoopback() {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, "https://"+host+"/v2/", http.NoBody)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		response.Body.Close()
	}
	return errors.Is(err, http.ErrSchemeMismatch)
}

func pull(ctx context.Context, repository *remote.Repository, ref source.Ref) ([]byte, error) {
	tag := repository.Reference.Reference
	if ref.Chart != "" {
		var err error
		if tag, err = chartTag(ctx, repository, ref.Version); err != nil {
			return nil, err
		}
	}
	_, data, err := oras.FetchBytes(ctx, repository, tag, oras.DefaultFetchBytesOptions)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, fmt.Errorf("reading its manifest: %w", err)
	}
	// A chart may have a second layer, with its provenance.
	i := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return !strings.Contains(layer.MediaType, "provenance") })
	switch {
	case i < 0:
		return nil, errors.New("it has no layer; name a chart or an artifact, and not an index")
	case manifest.Layers[i].Size > source.MaxBytes:
		return nil, source.ErrTooLarge
	}
	return content.FetchAll(ctx, repository, manifest.Layers[i])
}

// chartTag returns the tag of a chart's version. Helm writes a + in it as _.
func chartTag(ctx context.Context, repository *remote.Repository, version string) (string, error) {
	// An exact version needs no right to list tags. If it is missing, its tag may differ in a v.
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err == nil {
		tag := strings.ReplaceAll(version, "+", "_")
		if _, err := repository.Resolve(ctx, tag); !errors.Is(err, errdef.ErrNotFound) {
			return tag, nil // Fetching it gives any other error again, with the registry's words.
		}
	}
	var versions []string
	if err := repository.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		if len(versions) > maxTags {
			return fmt.Errorf("it has more than %d tags; name an exact version", maxTags)
		}
		return nil
	}); err != nil {
		return "", fmt.Errorf("looking for the version among its tags: %w", err)
	}
	version, err := chooseVersion(version, versions)
	return strings.ReplaceAll(version, "+", "_"), err
}
