package engine

import (
	"crypto/tls"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
	"github.com/hubward/hubward/node/task"
)

// CAMode returns the mode of the file for a server's CA.
func CAMode(s route.Server) fs.FileMode {
	if s.SecretCA {
		return 0o600
	}
	return 0o644
}

// CertPrefix begins the name of every file that the agent puts in a CertDir.
const CertPrefix = "hubward-"

// CertDir is a folder of one host's certificates, as Docker and CRI-O read it:
// every *.crt is a CA, and every *.cert with its *.key is a client's pair.
type CertDir string

// Claims returns the server's files. They are named for the route, so that they
// replace neither the administrator's nor another route's for the same host.
func (d CertDir) Claims(r route.Route, s route.Server) []hostfiles.Claim {
	var claims []hostfiles.Claim
	server := s.Scheme
	if s.API != "/v2" {
		server = route.Slug(s.Scheme + s.API)
	}
	stem := path.Join(string(d), CertPrefix+route.Slug(r.Name)+"+"+server)
	if s.CA != nil {
		claims = append(claims, hostfiles.Claim{Path: stem + ".crt", Data: s.CA, Mode: CAMode(s)})
	}
	if s.Cert != nil {
		claims = append(claims,
			hostfiles.Claim{Path: stem + ".key", Data: s.Key, Mode: 0o600},
			hostfiles.Claim{Path: stem + ".cert", Data: s.Cert, Mode: 0o600})
	}
	return claims
}

// Load adds the folder's certificates to a probe.
func (d CertDir) Load(files hostfiles.Preview, p *verify.Probe) {
	for _, name := range files.List(string(d)) {
		switch path.Ext(name) {
		case ".crt":
			p.CA = slices.Concat(p.CA, []byte("\n"), files.Read(name))
		case ".cert":
			if p.Cert == nil {
				p.Cert, p.Key = files.Read(name), files.Read(strings.TrimSuffix(name, ".cert")+".key")
			}
		}
	}
}

// Check returns an error if the runtime would refuse the administrator's files in the folder, and so
// every connection to the host.
func (d CertDir) Check(original hostfiles.Preview) error {
	for _, name := range original.List(string(d)) {
		ext := path.Ext(name)
		if ext != ".cert" && ext != ".key" || strings.HasPrefix(path.Base(name), CertPrefix) {
			continue
		}
		stem := strings.TrimSuffix(name, ext)
		if _, err := tls.X509KeyPair(original.Read(stem+".cert"), original.Read(stem+".key")); err != nil {
			return task.Errorf(reasons.RuntimeConfigInvalid, "%s.cert and %[1]s.key are not a certificate and its key, so the runtime refuses the folder; fix them by hand, and end a CA's name in .crt", stem)
		}
	}
	return nil
}
