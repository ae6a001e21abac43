package route

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

// These repeat the API's rules. A NodeState's registries have no schema, and
// what passes here becomes a path or a line of a root daemon's configuration.
var (
	registryName = regexp.MustCompile(`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|\[[0-9a-f:]+\])(:[1-9][0-9]{0,4})?$`)
	mirrorURL    = regexp.MustCompile(`^https?://([a-zA-Z0-9]([-.]*[a-zA-Z0-9])*|\[[0-9a-f:]+\])(:[1-9][0-9]{0,4})?(/\w[-\w.]*)*/?$`)
	headerName   = regexp.MustCompile(`^[A-Za-z0-9][-\w]{0,127}$`)
	headerValue  = regexp.MustCompile(`^[ !#-\[\]-~]*$`)
	imageName    = regexp.MustCompile(`^([a-z0-9]+(?:[-._]+[a-z0-9]+)*(?:/[a-z0-9]+(?:[-._]+[a-z0-9]+)*)*)(?::(\w[-\w.]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$`)
)

// Resolve returns a route for each of the entry's registries.
func Resolve(entry task.Entry) ([]Route, error) {
	routes := make([]Route, len(entry.Registries))
	for i, registry := range entry.Registries {
		if slices.ContainsFunc(routes[:i], func(r Route) bool { return r.Name == registry.Name }) {
			return nil, task.Errorf(reasons.InvalidSpec, "registries: %q is listed twice", registry.Name)
		}
		var err error
		if routes[i], err = resolve(registry, entry); err != nil {
			return nil, err
		}
	}
	return routes, nil
}

func resolve(registry spokev1.Registry, entry task.Entry) (Route, error) {
	route := Route{Name: registry.Name, Fallback: registry.Fallback == nil || *registry.Fallback}
	var err error
	if route.Upstream, err = upstream(registry); err != nil {
		return Route{}, err
	}
	if err := route.Upstream.connect(registry.Connection, entry); err != nil {
		return Route{}, err
	}
	field := route.Upstream.Field
	for i, spec := range registry.Mirrors {
		server, err := mirror(fmt.Sprintf("%s.mirrors[%d]", field, i), spec)
		if err != nil {
			return Route{}, err
		}
		if same := slices.IndexFunc(route.Mirrors, func(s Server) bool { return s.URL() == server.URL() }); same >= 0 {
			return Route{}, task.Errorf(reasons.InvalidSpec, "%s.url: it means the same as mirrors[%d]; remove one", server.Field, same)
		}
		if err := server.connect(spec.Connection, entry); err != nil {
			return Route{}, err
		}
		route.Mirrors = append(route.Mirrors, server)
	}
	if len(route.Servers()) == 0 {
		return Route{}, task.Errorf(reasons.InvalidSpec, "%s.fallback: needs at least one mirror when false", field)
	}
	if registry.Verify != nil {
		route.Verify, err = route.image(registry.Verify.Image)
	}
	return route, err
}

func upstream(registry spokev1.Registry) (Server, error) {
	server := Server{Field: "registries[" + registry.Name + "]", Scheme: "https", Host: registry.Name, API: "/v2"}
	if registry.PlainHTTP {
		server.Scheme = "http"
	}
	switch {
	case registry.Name == spokev1.AnyRegistry:
		server.Host = ""
		if registry.CredentialsSecretRef != nil || registry.ClientCertSecretRef != nil || len(registry.Headers) > 0 {
			return Server{}, task.Errorf(reasons.InvalidSpec, "%s: credentials, a client certificate or headers would go to every registry; set them on a mirror", server.Field)
		}
	case registry.Name == DockerHub:
		server.Host = "registry-1.docker.io"
	case len(registry.Name) > 253 || !registryName.MatchString(registry.Name) || !validURL("https://"+registry.Name):
		return Server{}, task.Errorf(reasons.InvalidSpec, "registries: the name %.80q must be a lower-case host with an optional port up to 65535, or '*'", registry.Name)
	}
	return server, nil
}

func mirror(field string, spec spokev1.Mirror) (Server, error) {
	if !mirrorURL.MatchString(spec.URL) || !validURL(spec.URL) {
		// The URL is left out, as it may hold a password.
		return Server{}, task.Errorf(reasons.InvalidSpec, "%s.url: must be http:// or https://, a host, and an optional port up to 65535 and path", field)
	}
	server := Server{Field: field, AllowPullSecrets: spec.AllowPullSecrets}
	scheme, rest, _ := strings.Cut(spec.URL, "://")
	host, path, _ := strings.Cut(rest, "/")
	server.Scheme, server.Host = scheme, strings.ToLower(host)
	server.API = strings.TrimSuffix("/"+path, "/")
	if !slices.Contains(strings.Split(path, "/"), "v2") {
		server.API = "/v2" + server.API
	}

	known := []spokev1.Capability{spokev1.CapabilityPull, spokev1.CapabilityResolve, spokev1.CapabilityPush}
	for _, capability := range spec.Capabilities {
		if !slices.Contains(known, capability) {
			return Server{}, task.Errorf(reasons.InvalidSpec, "%s.capabilities: %.40q is not pull, resolve or push", field, capability)
		}
	}
	if server.Capabilities = spec.Capabilities; len(spec.Capabilities) == 0 {
		server.Capabilities = known[:2]
	}
	return server, nil
}

// validURL catches what the patterns let through, and a runtime would choke on.
func validURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint(cmp.Or(parsed.Port(), "443"), 10, 16)
	return err == nil
}

func (s *Server) setHeaders(headers map[string]spokev1.HeaderValue) error {
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value, canonical := string(headers[name]), http.CanonicalHeaderKey(name)
		switch {
		case !headerName.MatchString(name):
			return task.Errorf(reasons.InvalidSpec, "%s.headers: the name %.40q must be letters, digits, '-' and '_'", s.Field, name)
		case !headerValue.MatchString(value):
			return task.Errorf(reasons.InvalidSpec, "%s.headers.%s: must be printable ASCII with no double quote or backslash", s.Field, name)
		case seen[canonical]:
			return task.Errorf(reasons.InvalidSpec, "%s.headers.%s: is listed twice, in different case", s.Field, name)
		case canonical == "Authorization" && s.Login != nil:
			return task.Errorf(reasons.InvalidSpec, "%s.headers.%s: cannot be set along with credentialsSecretRef", s.Field, name)
		}
		seen[canonical] = true
		if s.Headers == nil {
			s.Headers = map[string]string{}
		}
		s.Headers[name] = value
	}
	return nil
}

func (r Route) image(name string) (*Image, error) {
	parts := imageName.FindStringSubmatch(name)
	if parts == nil {
		return nil, task.Errorf(reasons.InvalidSpec, "%s.verify.image: must be a repository with an optional tag or digest, such as library/busybox:1.36", r.Upstream.Field)
	}
	if r.IsAny() && len(r.Mirrors) == 0 {
		return nil, task.Errorf(reasons.InvalidSpec, "%s.verify: there is no server to ask; add a mirror", r.Upstream.Field)
	}
	image := &Image{Repository: parts[1], Reference: cmp.Or(parts[3], parts[2], "latest")}
	if r.Name == DockerHub && !strings.Contains(image.Repository, "/") {
		image.Repository = "library/" + image.Repository
	}
	return image, nil
}
