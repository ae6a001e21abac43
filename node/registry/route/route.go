// Package route validates an entry and its Secrets, and turns them into values that are safe to write into
// a runtime's files.
package route

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// DockerHub is the one registry whose name is not its server's.
const DockerHub = "docker.io"

// Route is how a node reaches the images of one registry. Its JSON is hashed into a stored record, so
// renaming a field here, in Server, in Login or in Image changes a stored format.
type Route struct {
	// Name is a host with an optional port, or spokev1.AnyRegistry.
	Name string

	Mirrors []Server

	// Upstream is the registry itself. For any registry, it has no Host.
	Upstream Server

	// Fallback allows pulls from Upstream.
	Fallback bool

	// Verify, if set, is the image that is fetched to check the route.
	Verify *Image
}

// IsAny reports whether the route serves every registry that has no other.
func (r Route) IsAny() bool { return r.Name == spokev1.AnyRegistry }

// Servers returns the servers that a pull may use, in order.
func (r Route) Servers() []Server {
	servers := append([]Server{}, r.Mirrors...)
	if r.Fallback {
		servers = append(servers, r.Upstream)
	}
	return servers
}

// Server is a mirror, or a registry itself.
type Server struct {
	// Field is where the spec describes the server, for messages.
	Field string

	Scheme, Host string

	// API is the path that a repository's name is appended to, such as /v2.
	API string

	Capabilities []spokev1.Capability

	// CA is PEM. SecretCA is true if it came from a Secret.
	CA       []byte
	SecretCA bool

	// Cert and Key are a matching pair in PEM.
	Cert, Key []byte

	Login      *Login
	SkipVerify bool
	Headers    map[string]string

	// AllowPullSecrets accepts that the runtime offers a mirror the login of each pull.
	AllowPullSecrets bool `json:",omitempty"`
}

// URL returns the root of the server's API, less a plain /v2.
func (s Server) URL() string {
	if s.API == "/v2" {
		return s.Scheme + "://" + s.Host
	}
	return s.Scheme + "://" + s.Host + s.API
}

// Hostname returns the host without its port or brackets.
func (s Server) Hostname() string { return (&url.URL{Host: s.Host}).Hostname() }

// IsIPv6 reports whether the host is an IPv6 address.
func (s Server) IsIPv6() bool { return strings.HasPrefix(s.Host, "[") }

// ServesWholePulls reports whether a mirror may both resolve tags and serve content.
func (s Server) ServesWholePulls() bool {
	return slices.Contains(s.Capabilities, spokev1.CapabilityPull) && slices.Contains(s.Capabilities, spokev1.CapabilityResolve)
}

// Project returns the path below /v2, such as "/hub". It is not ok if the API
// has its root elsewhere.
func (s Server) Project() (project string, ok bool) {
	project, ok = strings.CutPrefix(s.API+"/", "/v2/")
	return strings.TrimSuffix("/"+project, "/"), ok
}

// Insecure reports whether the server goes without a checked certificate.
func (s Server) Insecure() bool { return s.SkipVerify || s.Scheme == "http" }

// Login is a user's name and password.
type Login struct{ Username, Password string }

// Encoded returns the login as HTTP's Basic scheme and auth files spell it.
func (l Login) Encoded() string {
	return base64.StdEncoding.EncodeToString([]byte(l.Username + ":" + l.Password))
}

// Image is a repository with a tag or a digest.
type Image struct{ Repository, Reference string }

// String returns the image's name.
func (i Image) String() string {
	if strings.Contains(i.Reference, ":") {
		return i.Repository + "@" + i.Reference
	}
	return i.Repository + ":" + i.Reference
}

// Slug returns a unique part of a file name for text: the text itself if it is a short host name, or else
// its safe characters and a hash.
func Slug(text string) string {
	const longest = 100
	safe := strings.Map(func(r rune) rune {
		if r == '.' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' {
			return r
		}
		return '_'
	}, text)
	if safe == text && len(safe) <= longest && !strings.Contains(safe, "_") {
		return safe
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.*s_%x", longest, safe, sum[:4])
}
