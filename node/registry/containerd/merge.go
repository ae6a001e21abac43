package containerd

import (
	"cmp"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
)

const authorization = "Authorization"

// merger lays a route over the node's existing settings for the registry.
type merger struct {
	route    route.Route
	existing existing
	dir      string

	// claims are the certificates that the endpoints made so far name.
	claims []hostfiles.Claim
	err    error
}

// merge returns the route's mirrors, then the node's, and last the registry itself, or the server that the
// node has in its place.
func (m *merger) merge() (h hosts) {
	r := m.route
	if !r.Fallback {
		// The top level describes the server that is tried last, so the last mirror goes there.
		for _, s := range r.Mirrors {
			h.mirrors = append(h.mirrors, m.mirror(s))
		}
		return hosts{mirrors: h.mirrors[:len(h.mirrors)-1], last: h.mirrors[len(h.mirrors)-1]}
	}
	if h.last = m.existing.last; m.isRegistry(h.last) {
		h.last = m.registry(h.last)
	}
	for _, s := range r.Mirrors {
		h.mirrors = append(h.mirrors, m.mirror(s))
	}
	// A route's mirrors take the place of those in the file that it replaces.
	replaces := len(r.Mirrors) > 0 && m.existing.source == path.Join(m.dir, hostsName)
	for _, e := range m.existing.mirrors {
		if m.isRegistry(e) {
			e = m.registry(e)
		} else if replaces {
			continue
		}
		if !slices.ContainsFunc(h.mirrors, e.sameServer) {
			h.mirrors = append(h.mirrors, e)
		}
	}
	return h
}

// reachesRegistry reports whether the node's own settings let a pull come to the registry itself.
func (m *merger) reachesRegistry() bool { return slices.ContainsFunc(m.existing.all(), m.isRegistry) }

func (m *merger) isRegistry(e endpoint) bool {
	host, api := e.split()
	return e.url == "" || api == "" && (host == m.route.Name || host == m.route.Upstream.Host)
}

// registry returns the node's endpoint for the registry itself, with the route's settings.
func (m *merger) registry(base endpoint) endpoint {
	s := m.route.Upstream
	e := m.connect(base, s)
	e.overridePath = false
	plain := strings.HasPrefix(base.url, "http://")
	switch {
	case plain && m.keepsInsecure(s):
		e.url = "http://" + s.Host
	case base.url == "" && leftToContainerd(m.route, s):
		e.url = ""
	}
	return e
}

// mirror keeps how the node connects to the same host, if it knows that host.
func (m *merger) mirror(s route.Server) endpoint {
	var base endpoint
	for _, e := range slices.Backward(m.existing.all()) {
		if host, _ := e.split(); cmp.Or(host, m.route.Upstream.Host) == s.Host {
			base = e
		}
	}
	if !base.sameServer(endpoint{url: s.URL()}) {
		// A header may be a login, which stays with the scheme and path that it was given for.
		base.rewrite, base.headers = nil, nil
	}
	e := m.connect(base, s)
	e.overridePath, e.capabilities = s.API != "/v2", nil
	for _, capability := range s.Capabilities {
		e.capabilities = append(e.capabilities, string(capability))
	}
	return e
}

// connect returns e with the server's URL, certificates and headers.
func (m *merger) connect(e endpoint, s route.Server) endpoint {
	e.url, e.skipVerify = s.URL(), s.SkipVerify || e.skipVerify && m.keepsInsecure(s)
	if s.CA != nil {
		e.cas = append([]string{m.add(s, "ca", s.CA, engine.CAMode(s))}, e.cas...)
	}
	if s.Cert != nil {
		// In one file, a certificate and its key rotate at the same instant.
		e.clients = append([][2]string{{m.add(s, "client", slices.Concat(s.Cert, s.Key), 0o600)}}, e.clients...)
	}
	headers := map[string][]string{}
	maps.Copy(headers, e.headers)
	set := func(name, value string) {
		maps.DeleteFunc(headers, func(other string, _ []string) bool { return strings.EqualFold(other, name) })
		headers[name] = []string{value}
	}
	for name, value := range s.Headers {
		set(name, value)
	}
	if s.Login != nil {
		set(authorization, "Basic "+s.Login.Encoded())
	}
	e.headers = headers
	return e
}

func (m *merger) keepsInsecure(s route.Server) bool {
	keeps, err := engine.KeepsInsecure(s, m.existing.source)
	m.err = cmp.Or(m.err, err)
	return keeps
}

// add claims a file beside hosts.toml, and returns its name. The name comes from the server, so that
// reordering mirrors never pairs one with another's certificate. It ends in .pem, because containerd loads
// such files only where hosts.toml names them.
func (m *merger) add(s route.Server, kind string, data []byte, mode fs.FileMode) string {
	stem := "default"
	if s.Host != "" {
		stem = route.Slug(strings.TrimPrefix(s.URL(), "https://"))
	}
	if s.Capabilities != nil {
		stem = "mirror-" + stem
	}
	name := stem + "." + kind + ".pem"
	claim := hostfiles.Claim{Path: path.Join(m.dir, name), Data: data, Mode: mode}
	if !slices.ContainsFunc(m.claims, func(c hostfiles.Claim) bool { return c.Path == claim.Path }) {
		m.claims = append(m.claims, claim)
	}
	return name
}

// leftToContainerd reports whether containerd must work out the server's URL itself. It must for the
// wildcard registry, and for one on loopback, where it accepts either scheme.
func leftToContainerd(r route.Route, s route.Server) bool {
	loopback := s.Hostname() == "localhost" || net.ParseIP(s.Hostname()).IsLoopback()
	return s.Field == r.Upstream.Field && (r.IsAny() || loopback && !s.Insecure() && s.CA == nil && s.Cert == nil)
}

// split returns the endpoint's host, and its path less a plain /v2.
func (e endpoint) split() (host, api string) {
	parsed, err := url.Parse(e.url)
	if err != nil {
		return "", ""
	}
	if api = strings.TrimSuffix(parsed.Path, "/"); api == "/v2" {
		api = ""
	}
	return strings.ToLower(parsed.Host), api
}

func (e endpoint) sameServer(other endpoint) bool {
	host, api := e.split()
	otherHost, otherAPI := other.split()
	return host == otherHost && api == otherAPI && strings.HasPrefix(e.url, "http://") == strings.HasPrefix(other.url, "http://")
}
