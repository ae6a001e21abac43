package containerd

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/task"
)

const anyFolder = "_default"

// existing is how the node would reach a registry without the agent. containerd uses only the first
// folder that it finds for a registry, and there either hosts.toml or the certificates, so whatever the
// agent writes hides all of this.
type existing struct {
	hosts

	// source is the file or folder that says so, or "" if the node has none.
	source string
}

// folderNames returns the names under which containerd looks for a registry in one root, in order.
func (v *view) folderNames(registry string) (names []string) {
	if colon := strings.LastIndex(registry, ":"); colon > 0 {
		names = append(names, registry[:colon]+"_"+registry[colon+1:]+"_")
	}
	if registry != spokev1.AnyRegistry {
		names = append(names, registry)
	}
	if !engine.Before(v.in.Node, 1, 6, 17) {
		names = append(names, anyFolder)
	}
	return names
}

// findExisting searches as containerd does. own is the folder that the agent writes.
func (v *view) findExisting(r route.Route, own string) (existing, error) {
	for _, root := range v.roots {
		for _, name := range v.folderNames(r.Name) {
			dir := path.Join(root, name)
			v.reads = append(v.reads, dir)
			if found, err := v.readFolder(dir, dir == own); err != nil || found.source != "" {
				return found, err
			}
			// A folder with no settings ends the search too, which is how a registry is left out of _default.
			if v.files.Original.HasForeignFolder(dir) {
				return existing{source: dir}, nil
			}
		}
	}
	return existing{}, nil
}

// readFolder returns the administrator's settings in a folder. A hosts.toml that containerd discards is
// an error, unless the agent's replaces it.
func (v *view) readFolder(dir string, replaced bool) (found existing, err error) {
	name := path.Join(dir, hostsName)
	if text := v.files.Original.Read(name); len(text) > 0 && !bytes.HasPrefix(text, []byte(engine.Banner)) {
		if found.hosts, err = parseHosts(v.in.Node, name, text); err == nil || !replaced {
			found.source = name
			return found, err
		}
	}
	files := v.files.Original.List(dir)
	for _, name := range files {
		switch stem := strings.TrimSuffix(name, ".cert"); {
		case path.Ext(name) == ".crt":
			found.last.cas = append(found.last.cas, name)
		case stem != name && slices.Contains(files, stem+".key"):
			found.last.clients = append(found.last.clients, [2]string{name, stem + ".key"})
		case stem != name:
			found.last.clients = append(found.last.clients, [2]string{name})
		default:
			continue
		}
		found.source = dir
	}
	return found, nil
}

// checkHiddenByAny returns an error if a _default in the first root would hide a later root's folder
// for some registry.
func (v *view) checkHiddenByAny(r route.Route) error {
	if own, _ := v.readFolder(path.Join(v.dir, anyFolder), true); own.source != "" {
		return nil // The administrator's hides them already.
	}
	for _, root := range v.roots[1:] {
		v.reads = append(v.reads, root)
		for _, dir := range v.Root.List(root) {
			name := path.Base(dir)
			if found, _ := v.readFolder(dir, false); found.source == "" || name == anyFolder || v.hasOwnFolder(name) {
				continue
			}
			return task.Errorf(reasons.Overridden, "%s.name: containerd would stop reading %s, since it finds %s first; give %s an entry of its own, which keeps those settings",
				r.Upstream.Field, dir, path.Join(v.dir, anyFolder), name)
		}
	}
	return nil
}

// hasOwnFolder reports whether the first root has a folder of that name, or gets one for an entry.
func (v *view) hasOwnFolder(name string) bool {
	return v.Root.Exists(path.Join(v.dir, name)) || slices.ContainsFunc(engine.Registries(v.in), func(r spokev1.Registry) bool {
		return slices.Contains(v.folderNames(r.Name), name)
	})
}

// checkCertificates returns an error if containerd cannot load one of the administrator's files that h
// names. It would then fail every pull of the registry.
func (v *view) checkCertificates(h hosts) error {
	read := func(name string) []byte {
		v.reads = append(v.reads, name)
		return v.files.Original.Read(name)
	}
	for _, e := range h.all() {
		for _, name := range e.cas {
			if path.IsAbs(name) && !x509.NewCertPool().AppendCertsFromPEM(read(name)) {
				return task.Errorf(reasons.RuntimeConfigInvalid, "containerd needs a PEM certificate in %s; fix it by hand", name)
			}
		}
		for _, pair := range e.clients {
			if !path.IsAbs(pair[0]) {
				continue
			}
			if _, err := tls.X509KeyPair(read(pair[0]), read(cmp.Or(pair[1], pair[0]))); err != nil {
				return task.Errorf(reasons.RuntimeConfigInvalid, "containerd needs a PEM certificate in %s, and its key; fix it by hand", pair[0])
			}
		}
	}
	return nil
}
