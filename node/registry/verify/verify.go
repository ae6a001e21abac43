// Package verify asks for an image's manifest as a container runtime would, to check that a mirror serves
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
	"slices"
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

	// AnonymousTokens, if set, explains that the runtime sends no login to the server
	// that issues bearer tokens. Such a probe needs CheckLogin.
	AnonymousTokens string
}

// Fetch asks the server for the image's manifest. Its error is the same for as
// long as the cause is, and quotes nothing that the server sent but a status.
func (p Probe) Fetch(ctx context.Context, root host.Root, image route.Image) error {
	return p.connect(ctx, root, func(ctx context.Context, client *http.Client, scheme string) error {
		return p.fetch(ctx, client, scheme, image)
	})
}

// ErrWantsToken means that a server takes a login only in exchange for a bearer token.
var ErrWantsToken = errors.New("it wants a bearer token")

// CheckLogin sends the login as a fixed header, and returns ErrWantsToken if the server asks for a token
// even so. It asks about the image, or with none about the API's root. It does not check the password.
func (p Probe) CheckLogin(ctx context.Context, root host.Root, image *route.Image) error {
	return p.connect(ctx, root, func(ctx context.Context, client *http.Client, scheme string) error {
		above, _, _ := strings.Cut(p.API+"/", "/v2/")
		method, target := http.MethodGet, scheme+"://"+p.Host+above+"/v2/"
		if image != nil {
			method, target = http.MethodHead, p.manifestURL(scheme, *image)
		}
		got, err := send(ctx, client, method, target, p.header(true))
		if err != nil {
			return err
		}
		if _, bearer := bearerChallenge(got.header); bearer && got.status == http.StatusUnauthorized {
			return ErrWantsToken
		}
		if got.status >= http.StatusInternalServerError {
			return p.refusal(got.status)
		}
		return nil
	})
}

// connect runs ask with each scheme that the runtime would try.
func (p Probe) connect(ctx context.Context, root host.Root, ask func(ctx context.Context, client *http.Client, scheme string) error) error {
	client, err := p.client(root)
	if err != nil {
		return err
	}
	try := func(scheme string) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return ask(ctx, client, scheme)
	}
	if !p.Downgrade {
		return try(p.Scheme)
	}
	err = try("https")
	if _, noResponse := errors.AsType[noResponseError](err); !noResponse {
		return err
	}
	// Of two failures, that of the scheme in the spec is the one to explain.
	if plain := try("http"); plain == nil || p.Scheme == "http" || errors.Is(plain, ErrWantsToken) {
		return plain
	}
	return err
}

// noResponseError means that the server sent no HTTP response.
type noResponseError struct{ error }

func (p Probe) manifestURL(scheme string, image route.Image) string {
	target := url.URL{Scheme: scheme, Host: p.Host, Path: p.API + "/" + image.Repository + "/manifests/" + image.Reference}
	if p.Namespace != "" {
		target.RawQuery = url.Values{"ns": {p.Namespace}}.Encode()
	}
	return target.String()
}

// fetch uses HEAD, which registries do not count as a pull. It gets the manifest itself only from a
// server whose answer to that is unclear.
func (p Probe) fetch(ctx context.Context, client *http.Client, scheme string, image route.Image) error {
	target, header := p.manifestURL(scheme, image), p.header(p.FixedHeaders)
	header.Set("Accept", accept)
	got, err := p.sendWithLogin(ctx, client, http.MethodHead, target, image, header)
	if err != nil || got.status == http.StatusOK && describesManifest(got.header, image) {
		return err
	}
	if got.status == http.StatusOK || got.status == http.StatusMethodNotAllowed || got.status == http.StatusNotImplemented {
		if got, err = p.sendWithLogin(ctx, client, http.MethodGet, target, image, header); err != nil {
			return err
		}
	}
	if got.status != http.StatusOK {
		return p.refusal(got.status)
	}
	return checkManifest(got.body, image)
}

// sendWithLogin answers a challenge, and leaves the answer in header for later requests.
func (p Probe) sendWithLogin(ctx context.Context, client *http.Client, method, target string, image route.Image, header http.Header) (httpResult, error) {
	got, err := send(ctx, client, method, target, header)
	if err != nil || got.status != http.StatusUnauthorized {
		return got, err
	}
	challenge, bearer := bearerChallenge(got.header)
	switch {
	case bearer:
		if err := p.authorize(ctx, client, challenge, image, header); err != nil {
			return got, err
		}
	case p.Login != nil && !p.FixedHeaders:
		header.Set("Authorization", "Basic "+p.Login.Encoded())
	default:
		return got, nil
	}
	return send(ctx, client, method, target, header)
}

func describesManifest(header http.Header, image route.Image) bool {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	pinned := strings.HasPrefix(image.Reference, "sha256:")
	return slices.Contains(strings.Split(accept, ", "), mediaType) && (!pinned || header.Get("Docker-Content-Digest") == image.Reference)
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

func send(ctx context.Context, client *http.Client, method, target string, header http.Header) (httpResult, error) {
	request, err := http.NewRequestWithContext(ctx, method, target, nil)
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
