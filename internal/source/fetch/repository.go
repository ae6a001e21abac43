package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/hubward/hubward/internal/source"
)

// fromRepository downloads a chart from a repository that has an index.yaml.
func fromRepository(ctx context.Context, ref source.Ref, t *transport) ([]byte, error) {
	repository, err := url.Parse(ref.URL)
	if err != nil {
		return nil, err
	}
	indexURL := repository.JoinPath("index.yaml")
	index, err := t.get(ctx, repository, indexURL)
	if err != nil {
		return nil, err
	}
	defer index.Close()
	entries, err := readIndex(index, ref.Chart)
	if err != nil {
		return nil, err
	}
	versions := make([]string, len(entries))
	for i, entry := range entries {
		versions[i] = entry.Version
	}
	version, err := chooseVersion(ref.Version, versions)
	if err != nil {
		return nil, err
	}
	entry := entries[slices.Index(versions, version)]
	if len(entry.URLs) == 0 {
		return nil, errors.New("the index has no URL for that version")
	}

	// Some repositories have moved their charts to a registry, and keep only the index.
	if address := entry.URLs[0]; strings.HasPrefix(address, ociScheme) {
		moved := source.Ref{URL: address}
		if err := t.opts.Allowed.Check(moved); err != nil {
			return nil, err
		}
		if !strings.HasPrefix(address, ociScheme+repository.Host+"/") {
			t.opts.Credentials = nil
		}
		return fromRegistry(ctx, moved, t)
	}
	chartURL, err := indexURL.Parse(entry.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("reading the chart's URL in the index: %w", err)
	}
	chart, err := t.get(ctx, repository, chartURL)
	if err != nil {
		return nil, err
	}
	defer chart.Close()
	return readAtMost(chart, source.MaxBytes, source.ErrTooLarge)
}

// get sends the login only to the repository's own server.
func (t *transport) get(ctx context.Context, repository, address *url.URL) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	username, password, err := t.login(repository.Host)
	if err != nil {
		return nil, err
	}
	if password != "" && sameOrigin(repository, address) {
		request.SetBasicAuth(username, password)
	}
	// Without this, Go would unzip a chart that a server sends with Content-Encoding: gzip.
	if strings.HasSuffix(address.Path, "gz") {
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := (&http.Client{Transport: t}).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // After a redirect, the URL may have a token in its query.
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	response.Body.Close()
	err = fmt.Errorf("%s answers %d %s", address.Path, response.StatusCode, http.StatusText(response.StatusCode))
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		err = fmt.Errorf("%w; check credentialsSecretRef", err)
	}
	return nil, err
}

// chooseVersion returns wanted if it is among the versions, and otherwise the newest
// in the range that it stands for.
func chooseVersion(wanted string, versions []string) (string, error) {
	if slices.Contains(versions, wanted) {
		return wanted, nil
	}
	var parsed semver.Collection
	for _, version := range versions {
		if v, err := semver.NewVersion(version); err == nil {
			parsed = append(parsed, v)
		}
	}
	if len(parsed) == 0 {
		return "", errors.New("the repository has no chart of that name")
	}
	slices.SortStableFunc(parsed, func(a, b *semver.Version) int { return b.Compare(a) })
	if allowed, err := semver.NewConstraint(wanted); err == nil {
		if i := slices.IndexFunc(parsed, allowed.Check); i >= 0 {
			return parsed[i].Original(), nil
		}
	}
	return "", fmt.Errorf("the repository has no such version; its newest is %s", parsed[0].Original())
}
