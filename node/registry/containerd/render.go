package containerd

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
	"github.com/hubward/hubward/node/task"
)

const noTokens = "containerd before 2.1 sends credentials only as a fixed header, so upgrade it, or use imagePullSecrets"

func (v *view) Render(r route.Route) (out engine.Rendering, _ error) {
	if err := v.supports(r); err != nil {
		return out, err
	}
	dir := v.folder(r)
	if v.rancher != nil {
		if err := v.rancher.owns(v.Root, dir, r.Name); err != nil {
			return out, err
		}
	}
	if v.err != nil {
		return out, v.err
	}
	found, err := v.findExisting(r, dir)
	if err == nil && r.IsAny() {
		err = v.checkHiddenByAny(r)
	}
	if err != nil {
		return out, err
	}
	m := merger{route: r, existing: found, dir: dir}
	merged := m.merge()
	if out.Note, err = v.checkPullSecrets(r, dir, found); err != nil {
		return out, err
	}
	if err := cmp.Or(m.err, merged.checkTables(v.in.Node, found.source), v.checkCertificates(merged)); err != nil {
		return out, err
	}
	out.Claims = slices.Concat(m.claims, []hostfiles.Claim{{Path: path.Join(dir, hostsName), Data: merged.text(), Mode: merged.mode()}})
	if !m.reachesRegistry() {
		out.Block(r, found.source)
	}
	return out, nil
}

// supports goes by the first release, in each branch, that reads what the agent would write.
func (v *view) supports(r route.Route) error {
	node, own := v.in.Node, r.Upstream.Field
	switch {
	case engine.Before(node, 1, 5):
		return task.Errorf(reasons.FieldUnsupported, "%s: containerd reads hosts.toml from 1.5; upgrade it", own)
	case r.IsAny() && engine.Before(node, 1, 6, 17):
		return task.Errorf(reasons.FieldUnsupported, "%s.name: containerd has a setting for all registries from 1.6.17; upgrade it, or name the registries", own)
	case r.IsAny() && r.Fallback && r.Upstream.Scheme == "http":
		return task.Errorf(reasons.FieldUnsupported, "%s.plainHTTP: containerd cannot use plain HTTP for all registries", own)
	case r.Upstream.IsIPv6() && engine.Before(node, 1, 7):
		return task.Errorf(reasons.FieldUnsupported, "%s.name: containerd allows an IPv6 address in an image's name from 1.7; use a DNS name", own)
	}
	for i, s := range r.Mirrors {
		// With no fallback, the last mirror is a value in the file, and not the name of a table.
		isTable := r.Fallback || i < len(r.Mirrors)-1
		switch {
		case s.API != "/v2" && engine.Before(node, 1, 6):
			return task.Errorf(reasons.FieldUnsupported, "%s.url: containerd allows a path from 1.6; upgrade it", s.Field)
		case s.IsIPv6() && isTable && engine.Before(node, 2, 0):
			return task.Errorf(reasons.FieldUnsupported, "%s.url: containerd 1.x cannot parse the IPv6 address in %s, and would ignore every mirror; use a DNS name", s.Field, s.URL())
		}
	}
	return nil
}

func (v *view) checkPullSecrets(r route.Route, dir string, found existing) (note string, _ error) {
	return engine.CheckPullSecrets("containerd", r, func(s route.Server) bool {
		name := path.Join(dir, hostsName)
		current, _ := parseHosts(v.in.Node, name, v.files.Current.Read(name)) // A file that containerd discards has no mirror.
		return slices.ContainsFunc(slices.Concat(current.all(), found.all()), endpoint{url: s.URL()}.sameServer)
	})
}

// folder returns the route's folder. containerd prefers host_port_ to host:port,
// so where both could exist, the former is the one to fill.
func (v *view) folder(r route.Route) string {
	if r.IsAny() {
		return path.Join(v.dir, anyFolder)
	}
	if preferred := path.Join(v.dir, v.folderNames(r.Name)[0]); v.dir != "" && v.Root.Exists(preferred) {
		return preferred
	}
	return path.Join(v.dir, r.Name)
}

func (v *view) Probe(r route.Route, s route.Server, _ hostfiles.Preview) verify.Probe {
	probe := verify.Probe{Server: s, Proxy: verify.ProxyOf(v.process), FixedHeaders: true}
	if r.IsAny() {
		probe.Namespace = route.DockerHub
	} else if s.Host != r.Upstream.Host {
		probe.Namespace = r.Name
	}
	if engine.Before(v.in.Node, 2, 1) {
		probe.AnonymousTokens = noTokens
	}

	m := merger{route: r, dir: v.folder(r)}
	m.existing, _ = v.findExisting(r, m.dir) // Render has reported any error.
	e := m.mirror(s)
	if s.Field == r.Upstream.Field {
		var base endpoint
		if at := slices.IndexFunc(m.existing.all(), m.isRegistry); at >= 0 {
			base = m.existing.all()[at]
		}
		e = m.registry(base)
	}
	v.connectAs(e, &probe)
	return probe
}

// connectAs adds to a probe what the endpoint has from the administrator, whose files have absolute names.
func (v *view) connectAs(e endpoint, probe *verify.Probe) {
	probe.SkipVerify, probe.Downgrade, probe.Headers = e.skipVerify, e.url == "", map[string]string{}
	if strings.HasPrefix(e.url, "http://") {
		probe.Scheme = "http"
	}
	for name, values := range e.headers {
		probe.Headers[name] = strings.Join(values, ", ")
	}
	for _, name := range e.cas {
		if path.IsAbs(name) {
			probe.CA = slices.Concat(probe.CA, []byte("\n"), v.files.Original.Read(name))
		}
	}
	if probe.Cert == nil && len(e.clients) > 0 {
		pair := e.clients[0]
		probe.Cert, probe.Key = v.files.Original.Read(pair[0]), v.files.Original.Read(cmp.Or(pair[1], pair[0]))
	}
}
