// Package docker configures Docker Engine's registries, through daemon.json
// and /etc/docker/certs.d.
package docker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
	"github.com/hubward/hubward/node/task"
)

const (
	mirrorsKey  = "registry-mirrors"
	insecureKey = "insecure-registries"

	certsDir = "/etc/docker/certs.d"

	// snapConfig is the daemon.json of Docker's snap.
	snapConfig = "/var/snap/docker/current/config/daemon.json"
)

// flags are dockerd's flags for those keys. It refuses to start with both.
var flags = map[string]string{mirrorsKey: "registry-mirror", insecureKey: "insecure-registry"}

// Engine is Docker Engine.
type Engine struct {
	Root   host.Root
	reload engine.Job[reloadResult]
	store  engine.Job[imageStore]
}

type view struct {
	*Engine
	in      task.Input
	process *host.Process
	file    string
	files   engine.Files

	// config is what file says, unless configErr is set.
	config    config
	configErr error

	// imageStore asks the daemon for its store when that is first needed.
	imageStore func() (_ imageStore, done bool)

	reads []string
}

// Inspect implements engine.Engine.
func (e *Engine) Inspect(ctx context.Context, in task.Input, files engine.Files) engine.View {
	v := &view{Engine: e, in: in, files: files, file: "/etc/docker/daemon.json"}
	if running := e.Root.Processes("dockerd"); len(running) > 0 {
		v.process = &running[0]
		v.file = v.process.FlagOr(v.file, "config-file")
	}
	v.config, v.configErr = v.readConfig()
	v.imageStore = func() (imageStore, bool) { return v.findImageStore(ctx) }
	return v
}

func (v *view) Reads() []string { return append([]string{v.file}, v.reads...) }

func (v *view) Candidates() []string { return v.Root.Glob(certsDir + "/*/*") }

func (v *view) Render(r route.Route) (engine.Rendering, error) {
	if err := cmp.Or(v.checkSnap(), v.supports(r)); err != nil {
		return engine.Rendering{}, err
	}
	note, err := v.checkStore(r)
	if err != nil {
		return engine.Rendering{}, err
	}
	var claims []hostfiles.Claim
	var settings []hostfiles.Setting
	for _, s := range r.Servers() {
		if err := certDir(s).Check(v.files.Original); err != nil {
			return engine.Rendering{}, err
		}
		claims = append(claims, certDir(s).Claims(r, s)...)
		if insecure(r, s) {
			settings = append(settings, hostfiles.Setting{Key: insecureKey, Member: s.Host})
		}
	}
	var mirrors []string
	for _, s := range r.Mirrors {
		mirrors = append(mirrors, mirrorURL(s))
	}
	if len(mirrors) > 0 {
		settings = append(settings, hostfiles.Setting{Key: mirrorsKey, Value: hostfiles.JSON(mirrors)})
	}
	for _, setting := range settings {
		if v.flagged(setting.Key) {
			return engine.Rendering{}, task.Errorf(reasons.FlagConflict, "dockerd runs with --%s, and would not start again with %q in %s; move the flag's values into that file, and restart dockerd",
				flags[setting.Key], setting.Key, v.file)
		}
		claims = append(claims, v.claim(setting))
	}
	// Where daemon.json has to be edited, the editor says more exactly what is wrong with it.
	if len(settings) == 0 && v.configErr != nil {
		return engine.Rendering{}, v.configErr
	}
	return engine.Rendering{Claims: claims, Note: note}, nil
}

// checkSnap returns an error if the node's Docker is the snap, which has a root folder of its own.
func (v *view) checkSnap() error {
	if v.process != nil {
		return nil
	}
	onlySnap := v.Root.Exists(snapConfig) && !slices.ContainsFunc([]string{"/usr/bin", "/usr/sbin", "/usr/local/bin"}, func(dir string) bool { return v.Root.Exists(dir + "/dockerd") })
	if onlySnap || len(v.Root.ConfinedSnaps("dockerd")) > 0 {
		return task.Errorf(reasons.UnknownRuntime, "Docker runs from a snap, and does not read the node's /etc/docker; install it from a package, or edit %s by hand", snapConfig)
	}
	return nil
}

func (v *view) claim(setting hostfiles.Setting) hostfiles.Claim {
	return hostfiles.Claim{Path: v.file, Setting: &setting, Reload: true}
}

func (v *view) flagged(key string) bool {
	return v.process != nil && len(v.process.Flag(flags[key])) > 0
}

// insecure reports whether the server belongs in insecure-registries. A
// mirror's URL says by itself that it is plain HTTP.
func insecure(r route.Route, s route.Server) bool {
	return s.SkipVerify || s.Scheme == "http" && s.Field == r.Upstream.Field
}

func mirrorURL(s route.Server) string { return strings.TrimSuffix(s.Scheme+"://"+s.Host+s.API, "/v2") }

func certDir(s route.Server) engine.CertDir { return engine.CertDir(certsDir + "/" + s.Host) }

func (v *view) supports(r route.Route) error {
	hub, own := r.Name == route.DockerHub, r.Upstream
	switch {
	case r.IsAny():
		return task.Errorf(reasons.FieldUnsupported, "%s.name: Docker has no setting for all registries", own.Field)
	case own.IsIPv6() && engine.Before(v.in.Node, 25, 0):
		return task.Errorf(reasons.FieldUnsupported, "%s.name: Docker allows an IPv6 address in an image's name from version 25; use a DNS name", own.Field)
	case !hub && len(r.Mirrors) > 0:
		return task.Errorf(reasons.FieldUnsupported, "%s.mirrors: Docker mirrors only docker.io", own.Field)
	case !r.Fallback:
		return task.Errorf(reasons.FieldUnsupported, "%s.fallback: Docker always falls back to the registry itself", own.Field)
	case hub && own.Scheme == "http":
		return task.Errorf(reasons.FieldUnsupported, "%s.plainHTTP: Docker's connection to docker.io cannot be changed", own.Field)
	case hub && tlsField(own) != "":
		return task.Errorf(reasons.FieldUnsupported, "%s.%s: Docker's connection to docker.io cannot be changed", own.Field, tlsField(own))
	}
	return cmp.Or(supportsConnections(r), v.supportsMirrors(r.Mirrors))
}

func supportsConnections(r route.Route) error {
	for _, s := range r.Servers() {
		switch {
		case s.Login != nil:
			return task.Errorf(reasons.FieldUnsupported, "%s.credentialsSecretRef: Docker's daemon keeps no credentials; use imagePullSecrets", s.Field)
		case len(s.Headers) > 0:
			return task.Errorf(reasons.FieldUnsupported, "%s.headers: Docker sends no custom headers", s.Field)
		case s.Cert != nil && insecure(r, s):
			return task.Errorf(reasons.FieldUnsupported, "%s.clientCertSecretRef: Docker presents no client certificate to a server that it does not verify", s.Field)
		}
	}
	return nil
}

func (v *view) supportsMirrors(mirrors []route.Server) error {
	for _, s := range mirrors {
		switch {
		case !s.ServesWholePulls():
			return task.Errorf(reasons.FieldUnsupported, "%s.capabilities: Docker trusts a mirror with both pull and resolve", s.Field)
		case !strings.HasSuffix(s.API, "/v2"):
			return task.Errorf(reasons.FieldUnsupported, "%s.url: Docker cannot use a project under /v2 as a mirror", s.Field)
		case s.API != "/v2" && engine.Before(v.in.Node, 24, 0, 8):
			return task.Errorf(reasons.FieldUnsupported, "%s.url: Docker allows a path from version 24.0.8", s.Field)
		}
	}
	return nil
}

// tlsField names one of the server's TLS settings, if it has any.
func tlsField(s route.Server) string {
	switch {
	case s.SkipVerify:
		return "insecureSkipVerify"
	case s.Cert != nil:
		return "clientCertSecretRef"
	case s.SecretCA:
		return "caSecretRef"
	case s.CA != nil:
		return "caConfigMapRef"
	}
	return ""
}

func (v *view) Probe(r route.Route, s route.Server, files hostfiles.Preview) verify.Probe {
	probe := verify.Probe{Server: s, Proxy: verify.ProxyOf(v.process), Downgrade: s.Insecure() && s.Field == r.Upstream.Field}
	certDir(s).Load(files, &probe)
	probe.Proxy.HTTPProxy = cmp.Or(v.config.Proxies.HTTP, probe.Proxy.HTTPProxy)
	probe.Proxy.HTTPSProxy = cmp.Or(v.config.Proxies.HTTPS, probe.Proxy.HTTPSProxy)
	probe.Proxy.NoProxy = cmp.Or(v.config.Proxies.None, probe.Proxy.NoProxy)
	return probe
}
