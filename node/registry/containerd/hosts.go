package containerd

import (
	"fmt"
	"io/fs"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
)

// hostsFile builds a hosts.toml, and the files that it names. It is written by
// hand because the order of its tables is the order of the mirrors. Every value
// is printable ASCII, which Go and TOML quote alike.
type hostsFile struct {
	dir    string
	text   []byte
	mode   fs.FileMode
	claims []hostfiles.Claim
}

// renderHosts returns the files of the route's folder.
func renderHosts(dir string, r route.Route) []hostfiles.Claim {
	f := hostsFile{dir: dir, text: []byte(engine.Banner), mode: 0o644}

	// The top level describes the server that is tried last, and no other. With
	// no fallback, the last mirror takes the registry's place there.
	servers := r.Servers()
	last, mirrors := servers[len(servers)-1], servers[:len(servers)-1]
	if !leftToContainerd(r, last) {
		f.printf("server = %q\n", last.URL())
	}
	f.describe(last, "header")

	if len(mirrors) == 0 {
		// containerd 1.x discards a file that has no such table.
		f.printf("\n[host]\n")
	}
	for _, s := range mirrors {
		table := fmt.Sprintf("host.%q", s.URL())
		f.printf("\n[%s]\n", table)
		f.describe(s, table+".header")
	}
	return append(f.claims, hostfiles.Claim{Path: path.Join(dir, "hosts.toml"), Data: f.text, Mode: f.mode})
}

// leftToContainerd reports whether containerd must work out the server's URL itself. It must for the
// wildcard registry, and for one on loopback, where it accepts either scheme.
func leftToContainerd(r route.Route, s route.Server) bool {
	loopback := s.Hostname() == "localhost" || net.ParseIP(s.Hostname()).IsLoopback()
	return s.Field == r.Upstream.Field && (r.IsAny() || loopback && !s.Insecure() && s.CA == nil && s.Cert == nil)
}

func (f *hostsFile) describe(s route.Server, headerTable string) {
	if s.Capabilities != nil {
		quoted := make([]string, len(s.Capabilities))
		for i, capability := range s.Capabilities {
			quoted[i] = fmt.Sprintf("%q", capability)
		}
		f.printf("capabilities = [%s]\n", strings.Join(quoted, ", "))
	}
	if s.API != "/v2" {
		f.printf("override_path = true\n")
	}
	if s.CA != nil {
		f.printf("ca = %q\n", f.add(s, "ca", s.CA, engine.CAMode(s)))
	}
	if s.Cert != nil {
		// In one file, a certificate and its key rotate at the same instant.
		f.printf("client = %q\n", f.add(s, "client", slices.Concat(s.Cert, s.Key), 0o600))
	}
	if s.SkipVerify {
		f.printf("skip_verify = true\n")
	}
	if len(s.Headers) == 0 && s.Login == nil {
		return
	}
	f.mode = 0o600
	f.printf("\n[%s]\n", headerTable)
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		f.printf("%s = %q\n", name, s.Headers[name])
	}
	if s.Login != nil {
		f.printf("Authorization = %q\n", "Basic "+s.Login.Encoded())
	}
}

// add claims a file beside hosts.toml, and returns its name. The name comes from the server, so that
// reordering mirrors never pairs one with another's certificate. It ends in .pem, because containerd loads
// such files only where hosts.toml names them.
func (f *hostsFile) add(s route.Server, kind string, data []byte, mode fs.FileMode) string {
	stem := "default"
	if s.Host != "" {
		stem = route.Slug(strings.TrimPrefix(s.URL(), "https://"))
	}
	if s.Capabilities != nil {
		stem = "mirror-" + stem
	}
	name := stem + "." + kind + ".pem"
	f.claims = append(f.claims, hostfiles.Claim{Path: path.Join(f.dir, name), Data: data, Mode: mode})
	return name
}

func (f *hostsFile) printf(format string, args ...any) { f.text = fmt.Appendf(f.text, format, args...) }
