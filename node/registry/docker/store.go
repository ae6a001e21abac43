package docker

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/task"
)

// imageStore is where a daemon keeps its images, which decides how it pulls them.
type imageStore int

const (
	unknownStore imageStore = iota
	classicStore
	containerdStore
)

// checkStore returns an error if the daemon's image store would not do what the route asks. It asks
// the daemon for its store only if that makes a difference.
func (v *view) checkStore(r route.Route) (note string, _ error) {
	note, classicErr := v.checkPullSecrets(r)
	containerdErr := v.unsupportedByContainerdStore(r)
	if classicErr == nil && containerdErr == nil {
		return note, nil
	}
	store, done := v.imageStore()
	switch {
	case !done:
		return "", task.Errorf(reasons.Reloading, "asking dockerd which image store it uses")
	case store == unknownStore:
		return "", task.Errorf(reasons.ReloadFailed, "dockerd is running, but does not answer on %s", v.socket(v.config).Path)
	case store == classicStore:
		return note, classicErr
	}
	return "", containerdErr
}

// checkPullSecrets is for the classic store, which sends the login of a pull to every mirror.
func (v *view) checkPullSecrets(r route.Route) (note string, _ error) {
	return engine.CheckPullSecrets("Docker", r, func(s route.Server) bool {
		return slices.ContainsFunc([]hostfiles.Preview{v.files.Current, v.files.Original}, func(files hostfiles.Preview) bool {
			var c config
			_ = json.Unmarshal(engine.BlankBOM(files.Read(v.file)), &c) // A broken file has no mirror.
			return slices.Contains(mirrorList(c.Mirrors), mirrorURL(s)+"/")
		})
	})
}

func (v *view) unsupportedByContainerdStore(r route.Route) error {
	for _, s := range r.Mirrors {
		if !s.SkipVerify && tlsField(s) != "" {
			return task.Errorf(reasons.FieldUnsupported, "%s.%s: with the containerd image store, Docker reads no certificates for a mirror", s.Field, tlsField(s))
		}
	}
	if engine.Before(v.in.Node, 28, 0) {
		return nil
	}
	// From 28, that store follows the first of these folders that exists, as containerd does.
	folders := []string{r.Name, "_default"}
	if colon := strings.LastIndex(r.Name, ":"); colon > 0 {
		folders = append([]string{r.Name[:colon] + "_" + r.Name[colon+1:] + "_"}, folders...)
	}
	for _, folder := range folders {
		name := path.Join(certsDir, folder, "hosts.toml")
		if v.reads = append(v.reads, name); v.Root.Exists(name) {
			return task.Errorf(reasons.Overridden, "with the containerd image store, Docker takes its settings for %s from %s; remove that file, or the registry from the config", r.Name, name)
		}
		if len(v.files.Original.List(path.Dir(name))) > 0 {
			break
		}
	}
	return nil
}

// findImageStore asks the daemon, since from 29 the store also depends on what the node ran before.
func (v *view) findImageStore(ctx context.Context) (_ imageStore, done bool) {
	if v.process == nil {
		store := classicStore
		if set := v.config.Features.ContainerdStore; set != nil && *set || set == nil && !engine.Before(v.in.Node, 29, 0) {
			store = containerdStore
		}
		return store, true
	}
	socket := v.socket(v.config)
	return v.store.Poll(ctx, v.process.ID+socket.Path, v.in.Wake, func(ctx context.Context) (imageStore, time.Duration) {
		answer, err := engine.Info[info](ctx, socket)
		switch {
		case err != nil:
			return unknownStore, retryInterval
		case slices.Contains(answer.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"}):
			return containerdStore, 0
		}
		return classicStore, 0
	})
}
