package crio

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
	"github.com/hubward/hubward/node/task"
)

// dropInPrefix sorts late, since the last file to name a registry wins.
const dropInPrefix = "zz-hubward-"

// A mirror's location becomes the start of an image's name, so it obeys the
// grammar of those. One that does not would break every pull of the registry.
var (
	imageHost = regexp.MustCompile(`^(localhost|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*:[0-9]+|\[[0-9a-f:]+\](:[0-9]+)?)$`)
	imagePath = regexp.MustCompile(`^(/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)*$`)
)

func (v *view) Render(r route.Route) (engine.Rendering, error) {
	if err := supports(r); err != nil {
		return engine.Rendering{}, err
	}
	if v.err != nil {
		return engine.Rendering{}, v.err
	}
	var out engine.Rendering
	for _, s := range r.Servers() {
		out.Claims = append(out.Claims, v.certDir(r, s).Claims(r, s)...)
		if s.Login == nil {
			continue
		}
		if file := v.otherLogin(s); file != "" {
			return engine.Rendering{}, task.Errorf(reasons.Overridden, "%s.credentialsSecretRef: CRI-O would use what %s holds for %s; remove it there", s.Field, file, s.Host)
		}
		// The key is the server's own location, so no other host gets the login.
		out.Claims = append(out.Claims, hostfiles.Claim{Path: v.authFile, Mode: 0o600, Setting: &hostfiles.Setting{
			Section: "auths", Key: location(r, s), Value: hostfiles.JSON(map[string]string{"auth": s.Login.Encoded()}),
		}})
	}

	name := path.Join(v.dropIns, dropInPrefix+route.Slug(r.Name)+".conf")
	for _, p := range v.prefixes {
		later := p.file != v.conf && (path.Dir(p.file) != path.Dir(name) || p.file > name)
		if p.name == r.Name && later {
			return engine.Rendering{}, task.Errorf(reasons.Overridden, "%s also configures %s, and is read after %s; remove that table, or rename the file", p.file, r.Name, name)
		}
		if strings.HasPrefix(p.name, r.Name+"/") {
			out.Note = fmt.Sprintf("images under %s follow %s instead", p.name, p.file)
		}
	}
	out.Claims = append(out.Claims, hostfiles.Claim{Path: name, Data: dropIn(r), Mode: 0o644, Reload: true})
	return out, nil
}

func dropIn(r route.Route) []byte {
	out := fmt.Appendf([]byte(engine.Banner), "\n[[registry]]\nprefix = %q\nlocation = %[1]q\n", r.Name)
	if r.Upstream.Insecure() {
		out = append(out, "insecure = true\n"...)
	}
	if !r.Fallback {
		// This blocks the location alone; the mirrors are still tried.
		out = append(out, "blocked = true\n"...)
	}
	for _, s := range r.Mirrors {
		out = fmt.Appendf(out, "\n[[registry.mirror]]\nlocation = %q\n", location(r, s))
		if s.Insecure() {
			out = append(out, "insecure = true\n"...)
		}
		if !slices.Contains(s.Capabilities, spokev1.CapabilityResolve) {
			out = append(out, "pull-from-mirror = \"digest-only\"\n"...)
		}
	}
	return out
}

func supports(r route.Route) error {
	if r.IsAny() {
		return task.Errorf(reasons.FieldUnsupported, "%s.name: CRI-O has no setting for all registries", r.Upstream.Field)
	}
	for _, s := range r.Servers() {
		if len(s.Headers) > 0 {
			return task.Errorf(reasons.FieldUnsupported, "%s.headers: CRI-O sends no custom headers", s.Field)
		}
	}
	for _, s := range r.Mirrors {
		project, ok := s.Project()
		switch {
		case !ok:
			return task.Errorf(reasons.FieldUnsupported, "%s.url: CRI-O finds the registry API only at /v2", s.Field)
		case !imageHost.MatchString(s.Host) || !imagePath.MatchString(project):
			return task.Errorf(reasons.FieldUnsupported, "%s.url: CRI-O needs a host with a dot or a port, and a path that could start an image's name", s.Field)
		case !slices.Contains(s.Capabilities, spokev1.CapabilityPull):
			return task.Errorf(reasons.FieldUnsupported, "%s.capabilities: CRI-O pulls from every mirror that it asks", s.Field)
		case !r.Fallback && (s.Host == r.Name || strings.HasPrefix(s.Host, r.Name+":")):
			return task.Errorf(reasons.FieldUnsupported, "%s.fallback: CRI-O cannot block the registry and allow a mirror on the same host", r.Upstream.Field)
		}
	}
	return nil
}

// location spells a server as the start of an image's name.
func location(r route.Route, s route.Server) string {
	if s.Field == r.Upstream.Field {
		return r.Name
	}
	project, _ := s.Project()
	return s.Host + project
}

// certParents have a certs.d each, in the order in which they are searched.
var certParents = []string{userDir, "/etc/containers", "/etc/docker"}

// certDir returns the first of the host's folders that exists. Only that one is
// read, so making an earlier one would hide the administrator's certificates.
func (v *view) certDir(r route.Route, s route.Server) engine.CertDir {
	name, _, _ := strings.Cut(location(r, s), "/")
	for _, parent := range certParents {
		if dir := path.Join(parent, "certs.d", name); v.Root.Exists(dir) {
			return engine.CertDir(dir)
		}
	}
	return engine.CertDir("/etc/containers/certs.d/" + name)
}

// otherLogin returns the file, if any, whose login for the server would take precedence over authFile's.
func (v *view) otherLogin(s route.Server) string {
	for _, name := range v.authFiles[:slices.Index(v.authFiles, v.authFile)+1] {
		data, _ := v.Root.ReadFile(name)
		var file struct{ CredHelpers map[string]string }
		if json.Unmarshal(data, &file) == nil && file.CredHelpers[s.Host] != "" {
			return name
		}
		if _, err := s.LoginIn(data); err == nil && name != v.authFile {
			return name
		}
	}
	return ""
}

func (v *view) Probe(r route.Route, s route.Server, files hostfiles.Preview) verify.Probe {
	probe := verify.Probe{Server: s, Proxy: verify.ProxyOf(v.process), Downgrade: s.Insecure()}
	v.certDir(r, s).Load(files, &probe)
	for _, name := range v.authFiles {
		if login, err := s.LoginIn(files.Read(name)); err == nil && probe.Login == nil {
			probe.Login = &login
		}
	}
	return probe
}
