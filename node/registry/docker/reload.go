package docker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/task"
)

const (
	reloadTimeout = 10 * time.Second
	retryInterval = 5 * time.Second
)

// config is what matters here of daemon.json. A list is nil if its key is absent.
type config struct {
	Mirrors  []string `json:"registry-mirrors"`
	Insecure []string `json:"insecure-registries"`
	Hosts    []string `json:"hosts"`
	Features struct {
		ContainerdStore *bool `json:"containerd-snapshotter"`
	} `json:"features"`
	Proxies struct {
		HTTP  string `json:"http-proxy"`
		HTTPS string `json:"https-proxy"`
		None  string `json:"no-proxy"`
	} `json:"proxies"`
}

// info is what matters here of the daemon's answer to GET /info.
type info struct {
	DriverStatus   [][2]string
	RegistryConfig struct {
		Mirrors      []string
		IndexConfigs map[string]struct{ Secure bool }
	}
}

// reloadResult is the outcome of one attempt to have the daemon reload.
type reloadResult struct {
	failure string

	// absentKey is a key that daemon.json lacks and the daemon has values for. A
	// reload skips absent keys, so only an empty list clears it.
	absentKey string
}

func (v *view) readConfig() (config, error) {
	var c config
	data, err := v.Root.ReadFile(v.file)
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))); err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &c)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, task.Errorf(reasons.RuntimeConfigInvalid, "%s is not a valid configuration, so dockerd cannot reload; fix it by hand", v.file)
	}
	return c, nil
}

func (v *view) Activate(ctx context.Context, w engine.Written) engine.Activation {
	claimed := slices.ContainsFunc(w.Claims, func(c hostfiles.Claim) bool { return c.Reload })
	if v.process == nil || !claimed && !w.AwaitingReload {
		v.reload.Stop()
		return engine.Activation{}
	}
	// The file may have been written since it was inspected.
	want, err := v.readConfig()
	if err != nil {
		return engine.Activation{Err: err, EngineClaims: w.EngineClaims}
	}
	key := fmt.Sprint(v.process.ID, w.Generation, host.Digest(want))
	found, done := v.reload.Poll(ctx, key, v.in.Wake, func(ctx context.Context) (reloadResult, time.Duration) {
		found := v.bringUpToDate(ctx, want, w.AwaitingReload)
		if found.failure != "" {
			return found, retryInterval
		}
		return found, 0
	})
	engineClaims := slices.Clone(w.EngineClaims)
	switch {
	case found.failure != "":
		return engine.Activation{Err: task.Errorf(reasons.ReloadFailed, "%s", found.failure), EngineClaims: engineClaims}
	case found.absentKey != "":
		engineClaims = append(engineClaims, v.claim(hostfiles.Setting{Key: found.absentKey}))
	case done:
		return engine.Activation{}
	}
	return engine.Activation{Err: task.Errorf(reasons.Reloading, "dockerd has yet to reload %s", v.file), EngineClaims: engineClaims}
}

// bringUpToDate signals the daemon only if what it reports differs from the
// file, and only once it answers: earlier, the signal would end it.
func (v *view) bringUpToDate(ctx context.Context, want config, changed bool) reloadResult {
	socket := v.socket(want)
	loaded, err := engine.Info[info](ctx, socket)
	if err != nil {
		return reloadResult{failure: "dockerd is running, but does not answer on " + socket.Path}
	}
	absent := func(key string) bool {
		return key == mirrorsKey && want.Mirrors == nil || key == insecureKey && want.Insecure == nil
	}
	stale := v.stale(want, loaded)
	if at := slices.IndexFunc(stale, absent); at >= 0 && changed {
		return reloadResult{absentKey: stale[at]}
	}
	stale = slices.DeleteFunc(stale, absent)
	if len(stale) == 0 {
		return reloadResult{}
	}
	if err := v.process.Signal(syscall.SIGHUP); err != nil {
		return reloadResult{failure: "signalling dockerd: " + err.Error()}
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, reloadTimeout, false, func(ctx context.Context) (bool, error) {
		loaded, err := engine.Info[info](ctx, socket)
		return err == nil && len(slices.DeleteFunc(v.stale(want, loaded), absent)) == 0, nil
	})
	if err != nil {
		return reloadResult{failure: fmt.Sprintf("dockerd was told to reload %s, but still reports the old %s; its log says what it objects to", v.file, stale[0])}
	}
	return reloadResult{}
}

// stale returns the keys whose values the daemon has not taken from the file.
func (v *view) stale(want config, loaded info) []string {
	var keys []string
	if !v.flagged(mirrorsKey) && !slices.Equal(mirrorList(want.Mirrors), mirrorList(loaded.RegistryConfig.Mirrors)) {
		keys = append(keys, mirrorsKey)
	}
	var insecure []string
	for name, index := range loaded.RegistryConfig.IndexConfigs {
		if !index.Secure {
			insecure = append(insecure, name)
		}
	}
	if !v.flagged(insecureKey) && !slices.Equal(hostSet(want.Insecure), hostSet(insecure)) {
		keys = append(keys, insecureKey)
	}
	return keys
}

// mirrorList spells mirrors as the daemon reports them.
func mirrorList(urls []string) []string {
	var list []string
	for _, url := range urls {
		if url = strings.TrimSuffix(url, "/") + "/"; !slices.Contains(list, url) {
			list = append(list, url)
		}
	}
	return list
}

// hostSet returns those insecure registries that the daemon reports by name.
func hostSet(registries []string) []string {
	var hosts []string
	for _, name := range registries {
		if _, rest, ok := strings.Cut(name, "://"); ok {
			name = rest
		}
		if _, _, err := net.ParseCIDR(name); err != nil && name != route.DockerHub {
			hosts = append(hosts, name)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (v *view) socket(c config) engine.Socket {
	for _, address := range append(v.process.Flag("H", "host"), c.Hosts...) {
		if name, ok := strings.CutPrefix(address, "unix://"); ok && name != "" {
			return engine.Socket{Root: v.Root, Path: name}
		}
	}
	return engine.Socket{Root: v.Root, Path: "/var/run/docker.sock"}
}
