// Package kind makes a fleet of kind clusters, with real kubelets and Hubward's
// real images, and gives a tour of it. It works in the source tree's root, and
// narrates each step as a command.
package kind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hubward/hubward/e2e/stage"
)

const (
	// Dir holds the kubeconfig, and bin/ with hubward, kubectl, helm and kind.
	Dir = ".kind"
	// Kubeconfig has a context for each cluster, of the cluster's name.
	Kubeconfig = Dir + "/kubeconfig"
	// Manifests is the folder of what the tour applies.
	Manifests = "e2e/kind/demo/"

	// Mirror is the registry's container, and its name on the nodes' network.
	Mirror = "hubward-mirror"

	// wantedWatchers is what kind advises for several nodes.
	wantedWatchers = 512
)

// Cluster is named as its file in kind-configs/ and its context are.
type Cluster string

// The fleet's clusters.
const (
	Hub   Cluster = "hub"
	Edge1 Cluster = "edge-1"
	Edge2 Cluster = "edge-2"
)

var clusters = []Cluster{Hub, Edge1, Edge2}

// Node returns the name of a node and of its container, such as that of "worker2".
func (c Cluster) Node(role string) string { return c.kindName() + "-" + role }

func (c Cluster) kindName() string { return "hubward-" + string(c) }

// Fleet is the clusters, and the stage on which they are made and shown.
type Fleet struct {
	*stage.Stage
	images Images
}

// New returns the fleet, which need not exist yet.
func New(ctx context.Context, out io.Writer, images Images) (*Fleet, error) {
	dir, err := filepath.Abs(Dir)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Stage: stage.New(ctx, out), images: images}
	f.Timeout, f.Pulse = 12*time.Minute, 15*time.Second
	f.Env = append(os.Environ(),
		"PATH="+filepath.Join(dir, "bin")+":"+os.Getenv("PATH"),
		"KUBECONFIG="+filepath.Join(dir, "kubeconfig"),
		"KUBECACHEDIR="+filepath.Join(dir, "cache"),
	)
	return f, nil
}

// Create replaces any earlier fleet with a new one, whose spokes have joined.
func (f *Fleet) Create() error {
	return f.Play(f.checkMachine, f.remove, f.gatherImages, f.createClusters, f.loadImages, f.installHub, f.startRepository, f.join)
}

// Remove deletes the clusters and the mirror.
func (f *Fleet) Remove() error { return f.Play(f.checkDocker, f.remove) }

func (f *Fleet) checkDocker() {
	f.Do(func(ctx context.Context) error {
		if _, err := exec.LookPath("docker"); err != nil {
			return errors.New("kind needs Docker, which is not on PATH; `make demo` needs none")
		}
		if _, err := f.Shell(ctx, "docker version"); err != nil {
			return fmt.Errorf("kind needs a running Docker; `make demo` needs none: %w", err)
		}
		return nil
	})
}

func (f *Fleet) checkMachine() {
	f.checkDocker()
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_instances") // Only Linux has it.
	if n, err := strconv.Atoi(strings.TrimSpace(string(limit))); err == nil && n < wantedWatchers {
		f.Say("Five nodes may need more than this machine's %d file watchers. If one does not start, run:", n)
		f.Say("  sudo sysctl fs.inotify.max_user_instances=%d", wantedWatchers)
	}
	f.Say("To repeat the commands below, first run:")
	f.Say("\n$ export PATH=\"$PWD/%s/bin:$PATH\" KUBECONFIG=\"$PWD/%s\"", Dir, Kubeconfig)
}

func (f *Fleet) remove() {
	for _, cluster := range clusters {
		f.Quietly("kind delete cluster --name " + cluster.kindName())
	}
	if f.Quietly("docker ps --all --quiet --filter name=^"+Mirror+"$") != "" {
		f.Quietly("docker rm --force --volumes " + Mirror)
	}
	f.Quietly("rm -rf " + Kubeconfig + " " + Dir + "/cache " + Dir + "/charts")
}

func (f *Fleet) createClusters() {
	f.Chapter("Create a hub and two clusters")
	for _, cluster := range clusters {
		f.Stream(fmt.Sprintf("kind create cluster --config kind-configs/%s.yaml --image %s", cluster, quote(f.images.Node)))
		f.Quietly(fmt.Sprintf("kubectl config rename-context kind-%s %s", cluster.kindName(), cluster))
	}
	f.Run("kubectl config use-context hub")
}

// quote makes a word of any text, for the shell.
func quote(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
