// Package verify fetches an image's manifest as a container runtime would, to check that a mirror serves
// it.
package verify

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/route"
)

const (
	timeout = 15 * time.Second

	// largestManifest is the limit that the distribution specification advises.
	largestManifest = 4 << 20

	accept = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " +
		"application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json"
)

// Probe is a server, and the behaviour of the runtime that will pull from it.
type Probe struct {
	route.Server
	Proxy Proxy

	// Namespace, if set, is sent as the query parameter ns.
	Namespace string

	// Downgrade tries HTTPS with any certificate, and then plain HTTP.
	Downgrade bool

	// FixedHeaders sends the login unasked, as a header among the others.
	FixedHeaders bool

	// AnonymousTokens, if set, explains that the runtime sends neither login nor
	// headers to the server that issues bearer tokens.
	AnonymousTokens string
}

// Fetch gets the image's manifest from the server. Its error is the same for as
// long as the cause is, and quotes nothing that the server sent but a status.
func (p Probe) Fetch(ctx context.Context, root host.Root, image route.Image) error {
	client, err := p.client(root)
	if err != nil {
		return err
	}
	if !p.Downgrade {
		return p.fetch(ctx, client, p.Scheme, image)
	}
	err = p.fetch(ctx, client, "https", image)
	if _, noResponse := errors.AsType[noResponseError](err); !noResponse {
		return err
	}
	// Of two failures, that of the scheme in the spec is the one to explain.
	if plain := p.fetch(ctx, client, "http", image); plain == nil || p.Scheme == "http" {
		return plain
	}
	return err
}

// noResponseError means that the server sent no HTTP response.
type noResponseError struct{ error }

func (p Probe) fetch(ctx context.Context, client *http.Client, scheme string, image route.Image) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	target := url.URL{Scheme: scheme, Host: p.Host, Path: p.API + "/" + image.Repository + "/manifests/" + image.Reference}
	if p.Namespace != "" {
		target.RawQuery = url.Values{"ns": {p.Namespace}}.Encode()
	}
	header := p.header(p.FixedHeaders)
	header.Set("Accept", accept)
	got, err := get(ctx, client, target.String(), header)
	if err != nil {
		return err
	}
	if got.status == http.StatusUnauthorized {
		challenge, bearer := bearerChallenge(got.header)
		switch {
		case bearer:
			if err := p.authorize(ctx, client, challenge, image, header); err != nil {
				return p.explainToken(err)
			}
		case p.Login != nil && !p.FixedHeaders:
			header.Set("Authorization", "Basic "+p.Login.Encoded())
		default:
			return p.refusal(got.status)
		}
		if got, err = get(ctx, client, target.String(), header); err != nil {
			return err
		}
		if bearer && isDenied(got.status) {
			return p.explainToken(p.refusal(got.status))
		}
	}
	if got.status != http.StatusOK {
		return p.refusal(got.status)
	}
	return checkManifest(got.body, image)
}

func (p Probe) header(withLogin bool) http.Header {
	header := http.Header{"User-Agent": {"hubward-node"}}
	for name, value := range p.Headers {
		header.Set(name, value)
	}
	if withLogin && p.Login != nil {
		header.Set("Authorization", "Basic "+p.Login.Encoded())
	}
	return header
}

func (p Probe) refusal(status int) error {
	text := fmt.Sprintf("it answers %d %s", status, http.StatusText(status))
	switch {
	case status == http.StatusNotFound:
		return fmt.Errorf("%s; check the URL's path and verify.image", text)
	case isDenied(status) && p.Login == nil:
		return fmt.Errorf("%s; set credentialsSecretRef", text)
	case isDenied(status):
		return fmt.Errorf("%s; check the credentials", text)
	}
	return errors.New(text)
}

// checkManifest tells a manifest from a proxy's or portal's page.
func checkManifest(body []byte, image route.Image) error {
	var manifest struct{ SchemaVersion int }
	if json.Unmarshal(body, &manifest) != nil || manifest.SchemaVersion != 2 {
		return errors.New("its answer is not an image manifest; check the URL's path")
	}
	if want, ok := strings.CutPrefix(image.Reference, "sha256:"); ok && want != fmt.Sprintf("%x", sha256.Sum256(body)) {
		return errors.New("its manifest does not match the digest")
	}
	return nil
}

type httpResult struct {
	status int
	header http.Header
	body   []byte
}

func isDenied(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func get(ctx context.Context, client *http.Client, target string, header http.Header) (httpResult, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return httpResult{}, errors.New("its address is not valid")
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return httpResult{}, noResponseError{stableError(err)}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, largestManifest))
	if err != nil {
		return httpResult{}, stableError(err)
	}
	return httpResult{response.StatusCode, response.Header, body}, nil
}
