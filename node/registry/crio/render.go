package crio

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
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

func (v *view) dropIn(registry string) string {
	return path.Join(v.dropIns, dropInPrefix+route.Slug(registry)+".conf")
}

func (v *view) Render(r route.Route) (out engine.Rendering, _ error) {
	if err := cmp.Or(v.supports(r), v.err, v.checkAuthFiles(), v.checkMirrorsAllowed(r)); err != nil {
		return out, err
	}
	for _, s := range r.Servers() {
		dir := v.certDir(r, s)
		if err := dir.Check(v.files.Original); err != nil {
			return out, err
		}
		if out.Claims = append(out.Claims, dir.Claims(r, s)...); s.Login == nil {
			continue
		}
		if v.withoutAuthFiles != "" {
			return out, task.Errorf(reasons.Overridden, "%s.credentialsSecretRef: CRI-O reads no auth file, by credential-helpers in %s; add containers-auth.json to that list", s.Field, v.withoutAuthFiles)
		}
		if file := v.otherLogin(s); file != "" {
			return out, task.Errorf(reasons.Overridden, "%s.credentialsSecretRef: CRI-O would use what %s holds for %s; remove it there", s.Field, file, s.Host)
		}
		// The key is the server's own location, so no other host gets the login.
		out.Claims = append(out.Claims, hostfiles.Claim{Path: v.authFile, Mode: 0o600, Setting: &hostfiles.Setting{
			Section: "auths", Key: location(r, s), Value: hostfiles.JSON(map[string]string{"auth": s.Login.Encoded()}),
		}})
	}

	name := v.dropIn(r.Name)
	existing := v.tableFor(r.Name)
	merged, err := merge(r, existing)
	if err := cmp.Or(v.checkOtherTables(r, name, &out), err); err != nil {
		return out, err
	}
	if existing.Blocked || existing.Location != r.Name {
		out.Block(r, existing.file)
	}
	text := merged.appendTo([]byte(engine.Banner))
	for _, t := range v.otherPorts(r.Name) {
		text = t.appendTo(text)
	}
	out.Claims = append(out.Claims, hostfiles.Claim{Path: name, Data: text, Mode: 0o644, Reload: true})
	return out, nil
}

// merge lays a route over the administrator's table, which the drop-in replaces whole. A block, another
// location and the mirrors stay.
func merge(r route.Route, existing table) (_ table, failure error) {
	insecure := func(s route.Server, was bool) bool {
		if !was {
			return s.Insecure()
		}
		keeps, err := engine.KeepsInsecure(s, existing.file)
		failure = cmp.Or(failure, err)
		return keeps || s.Insecure()
	}
	t := existing
	switch {
	case !r.Fallback:
		// This blocks the location alone; the mirrors are still tried.
		t.Location, t.Blocked, t.Insecure = r.Name, true, r.Upstream.Insecure()
	case t.Location == r.Name:
		t.Insecure = insecure(r.Upstream, existing.Insecure)
	}
	t.Mirrors = nil
	for _, s := range r.Mirrors {
		m := mirror{Location: location(r, s)}
		m.Insecure = insecure(s, slices.ContainsFunc(existing.Mirrors, func(other mirror) bool { return other.Location == m.Location && other.Insecure }))
		if !s.ServesWholePulls() {
			m.PullFrom = digestOnly
		}
		t.Mirrors = append(t.Mirrors, m)
	}
	for _, m := range existing.Mirrors {
		if r.Fallback && !slices.ContainsFunc(r.Mirrors, func(s route.Server) bool { return location(r, s) == m.Location }) {
			t.Mirrors = append(t.Mirrors, m)
		}
	}
	return t, failure
}

// checkOtherTables looks for the administrator's tables that win over the drop-in name.
func (v *view) checkOtherTables(r route.Route, name string, out *engine.Rendering) error {
	for _, t := range v.tables {
		later := t.file != v.conf && (path.Dir(t.file) != path.Dir(name) || t.file > name)
		switch {
		case t.Prefix == r.Name && later:
			return task.Errorf(reasons.Overridden, "%s also configures %s, and is read after %s; remove that table, or rename the file", t.file, r.Name, name)
		case t.Prefix == "*"+r.Name[1:]:
			// The longest prefix wins, and of two that are as long, the wildcard.
			return task.Errorf(reasons.Overridden, "CRI-O prefers the table for %s in %s to one for %s; remove that table, or use a longer name", t.Prefix, t.file, r.Name)
		case !strings.HasPrefix(t.Prefix, r.Name+"/"):
		case !r.Fallback && !t.Blocked && strings.HasPrefix(t.Location+"/", r.Name+"/"):
			out.Unmet = task.Errorf(reasons.Overridden, "%s.fallback: %s still lets images under %s come from the registry itself; remove that table, or set blocked = true in it", r.Upstream.Field, t.file, t.Prefix)
		default:
			out.Note = fmt.Sprintf("images under %s follow %s instead", t.Prefix, t.file)
		}
	}
	return nil
}

// checkMirrorsAllowed returns an error if a table for a mirror's own host blocks it.
func (v *view) checkMirrorsAllowed(r route.Route) error {
	for _, s := range r.Mirrors {
		if t := v.tableFor(location(r, s)); t.Blocked {
			return task.Errorf(reasons.Overridden, "%s.url: %s blocks %s; lift that block, or use another mirror", s.Field, t.file, t.Prefix)
		}
		if slices.ContainsFunc(engine.Registries(v.in), func(other spokev1.Registry) bool {
			return other.Name == s.Host && other.Fallback != nil && !*other.Fallback
		}) {
			return task.Errorf(reasons.FieldUnsupported, "%s.url: CRI-O blocks %s as a mirror too, since its own entry has fallback: false", s.Field, s.Host)
		}
	}
	return nil
}

// checkAuthFiles returns an error for a file that would fail every pull without a pull secret.
func (v *view) checkAuthFiles() error {
	for _, name := range v.authFiles {
		var file struct {
			Auths       map[string]struct{ Auth, IdentityToken string }
			CredHelpers map[string]string
		}
		// An empty file may be one that is being written.
		if data, _ := v.Root.ReadFile(name); len(data) > 0 && json.Unmarshal(data, &file) != nil {
			return task.Errorf(reasons.RuntimeConfigInvalid, "CRI-O refuses %s, which is not valid JSON with an object named auths; fix it by hand", name)
		}
	}
	return nil
}

// supports goes by the first release that reads what the agent would write.
func (v *view) supports(r route.Route) error {
	switch own := r.Upstream.Field; {
	case r.IsAny():
		return task.Errorf(reasons.FieldUnsupported, "%s.name: CRI-O has no setting for all registries", own)
	case r.Upstream.IsIPv6():
		return task.Errorf(reasons.FieldUnsupported, "%s.name: CRI-O allows no IPv6 address in an image's name; use a DNS name", own)
	case engine.Before(v.in.Node, 1, 22):
		return task.Errorf(reasons.FieldUnsupported, "%s: Hubward configures CRI-O from 1.22; upgrade it", own)
	}
	for _, s := range r.Servers() {
		if len(s.Headers) > 0 {
			return task.Errorf(reasons.FieldUnsupported, "%s.headers: CRI-O sends no custom headers", s.Field)
		}
	}
	for _, s := range r.Mirrors {
		if err := v.supportsMirror(r, s); err != nil {
			return err
		}
	}
	return nil
}

// supportsMirror holds a mirror to the grammar of images' names, since its location becomes the start of
// one. A location that breaks it would break every pull of the registry.
func (v *view) supportsMirror(r route.Route, s route.Server) error {
	project, ok := s.Project()
	switch {
	case !ok:
		return task.Errorf(reasons.FieldUnsupported, "%s.url: CRI-O finds the registry API only at /v2", s.Field)
	case s.IsIPv6():
		return task.Errorf(reasons.FieldUnsupported, "%s.url: CRI-O cannot parse the IPv6 address in %s, and would fail every pull; use a DNS name", s.Field, s.URL())
	case !imageDomain.MatchString(s.Host) || !isRegistry(s.Host) || !imagePath.MatchString(project):
		return task.Errorf(reasons.FieldUnsupported, "%s.url: CRI-O needs a host with a dot or a port, and a path that could start an image's name", s.Field)
	case s.Host == "index.docker.io":
		return task.Errorf(reasons.FieldUnsupported, "%s.url: CRI-O cannot use this name of Docker Hub; use registry-1.docker.io", s.Field)
	case !slices.Contains(s.Capabilities, spokev1.CapabilityPull):
		return task.Errorf(reasons.FieldUnsupported, "%s.capabilities: CRI-O pulls from every mirror that it asks", s.Field)
	case !s.ServesWholePulls() && engine.Before(v.in.Node, 1, 25):
		return task.Errorf(reasons.FieldUnsupported, "%s.capabilities: CRI-O limits a mirror to digests from 1.25; upgrade it", s.Field)
	case !r.Fallback && s.Host == r.Name:
		return task.Errorf(reasons.FieldUnsupported, "%s.fallback: CRI-O cannot block the registry and allow a mirror on the same host and port", r.Upstream.Field)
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
	merged, _ := merge(r, v.tableFor(r.Name)) // Render has reported any error.
	if at := slices.IndexFunc(r.Mirrors, func(m route.Server) bool { return m.Field == s.Field }); at >= 0 {
		probe.Downgrade = merged.Mirrors[at].Insecure
	} else if merged.Location == r.Name {
		probe.Downgrade = merged.Insecure
	}
	v.certDir(r, s).Load(files, &probe)
	for _, name := range v.authFiles {
		if login, err := s.LoginIn(files.Read(name)); err == nil && probe.Login == nil {
			probe.Login = &login
		}
	}
	return probe
}
