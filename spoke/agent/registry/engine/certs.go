package engine

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/spoke/agent/host"
	"github.com/hubward/hubward/spoke/agent/registry/ledger"
	"github.com/hubward/hubward/spoke/agent/registry/route"
	"github.com/hubward/hubward/spoke/agent/registry/verify"
)

// CAMode returns the mode of the file for a server's CA.
func CAMode(s route.Server) fs.FileMode {
	if s.SecretCA {
		return 0o600
	}
	return 0o644
}

// CertDir is a folder of one host's certificates, as Docker and CRI-O read it:
// every *.crt is a CA, and every *.cert with its *.key is a client's pair.
type CertDir string

// Claims returns the server's files. They are named for the route, so that they
// replace neither the administrator's nor another route's for the same host.
func (d CertDir) Claims(r route.Route, s route.Server) []ledger.Claim {
	var claims []ledger.Claim
	stem := d.prefix(r) + route.Slug(s.Scheme+s.API)
	if s.API == "/v2" {
		stem = d.prefix(r) + s.Scheme
	}
	if s.CA != nil {
		claims = append(claims, ledger.Claim{Path: stem + ".crt", Data: s.CA, Mode: CAMode(s)})
	}
	if s.Cert != nil {
		claims = append(claims,
			ledger.Claim{Path: stem + ".key", Data: s.Key, Mode: 0o600},
			ledger.Claim{Path: stem + ".cert", Data: s.Cert, Mode: 0o600})
	}
	return claims
}

// Load adds what the folder holds to a probe, less the route's own files, which
// are about to be replaced.
func (d CertDir) Load(root host.Root, r route.Route, p *verify.Probe) {
	for _, name := range root.List(string(d)) {
		if strings.HasPrefix(name, d.prefix(r)) {
			continue
		}
		// What cannot be read is missing from the probe, as from the runtime.
		switch path.Ext(name) {
		case ".crt":
			ca, _ := root.ReadFile(name)
			p.CA = slices.Concat(p.CA, []byte("\n"), ca)
		case ".cert":
			if p.Cert == nil {
				p.Cert, _ = root.ReadFile(name)
				p.Key, _ = root.ReadFile(strings.TrimSuffix(name, ".cert") + ".key")
			}
		}
	}
}

func (d CertDir) prefix(r route.Route) string {
	return path.Join(string(d), "hubward-"+route.Slug(r.Name)+"+")
}
