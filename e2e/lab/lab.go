// Package lab runs a fleet on one machine, with neither Docker nor root.
//
// Each cluster is a real etcd and kube-apiserver on loopback. The real charts
// are installed with Helm, and a stand-in for the kubelet runs their pods as
// processes, with the arguments, environment and token that each pod would get.
// Nodes are simulated: each is a plain folder. No process outlives the program
// that started the lab, however that ends.
//
//	l, _ := lab.New(ctx, lab.Options{})
//	defer l.Close()
//	clusters, _ := l.StartClusters(ctx, "hub", "edge-1")
//	hub, edge := clusters[0], clusters[1]
//	_ = edge.AddNodes(ctx, lab.Node{Name: "node-a", Runtime: lab.Containerd})
//	_ = hub.InstallHub(ctx, lab.Values{"replicas": 1})
//	_ = edge.Join(ctx, hub, map[string]string{"region": "eu"}, nil)
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// startTimeout bounds every wait for something to start. It allows for a machine
// that is busy with much else.
const startTimeout = 3 * time.Minute

// Options configure a Lab. The zero value works.
type Options struct {
	// Dir gets the lab's files, and outlasts it. Empty means a temporary folder,
	// which Close removes.
	Dir string
	// Bin holds Hubward's binaries. Empty means $HUBWARD_BIN, and failing that,
	// they are built from the source.
	Bin string
}

// Lab is a set of clusters that end together. Its methods, and those of what
// it returns, may be called concurrently.
type Lab struct {
	// Dir holds <cluster>.kubeconfig, nodes/<cluster>/<node>/, and a file a
	// process in logs/ and pids/.
	Dir string
	// Source is the root of Hubward's source tree.
	Source string

	bin, controlPlane string
	temporary         bool
	log               slog.Handler

	// versions maps an image's tag to a folder of binaries.
	versions sync.Map

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// New prepares a lab with no clusters. ctx bounds only this call: the lab lives
// until Close. From here on, the Kubernetes libraries log to logs/lab.
func New(ctx context.Context, options Options) (_ *Lab, err error) {
	l := &Lab{temporary: options.Dir == ""}
	if l.temporary {
		l.Dir, err = os.MkdirTemp("", "hubward-lab-")
	} else {
		l.Dir, err = filepath.Abs(options.Dir)
	}
	if err != nil {
		return nil, err
	}
	l.life, l.end = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			err = errors.Join(err, l.Close())
		}
	}()

	for _, dir := range []string{l.path("logs"), l.path("pids")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
	}
	log, err := l.logger("lab")
	if err != nil {
		return nil, err
	}
	l.log = logr.ToSlogHandler(log)
	klog.SetLogger(log)
	ctrllog.SetLogger(log)

	if l.Source, err = findSource(); err != nil {
		return nil, err
	}
	if l.controlPlane, err = output(ctx, l.Source, filepath.Join(l.Source, "hack", "control-plane.sh")); err != nil {
		return nil, err
	}
	if bin := cmp.Or(options.Bin, os.Getenv("HUBWARD_BIN")); bin != "" {
		l.bin, err = filepath.Abs(bin)
	} else {
		l.bin = l.path("bin")
		_, err = output(ctx, l.Source, "go", "build", "-tags", "grpcnotrace", "-o", l.bin+"/", "./cmd/...")
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

// Close kills every process, and returns once they are gone.
func (l *Lab) Close() error {
	l.end()
	l.running.Wait()
	if l.temporary {
		return os.RemoveAll(l.Dir)
	}
	return nil
}

// Binary returns the path of one of Hubward's binaries, such as hubward-node.
func (l *Lab) Binary(name string) string { return filepath.Join(l.bin, name) }

// ControlPlaneBinary returns the path of etcd, kube-apiserver or kubectl.
func (l *Lab) ControlPlaneBinary(name string) string { return filepath.Join(l.controlPlane, name) }

func (l *Lab) path(elements ...string) string {
	return filepath.Join(l.Dir, filepath.Join(elements...))
}

// logger returns a logger that writes to a file in logs/ while the lab lives.
func (l *Lab) logger(name string) (logr.Logger, error) {
	file, err := os.OpenFile(l.path("logs", name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return logr.Logger{}, err
	}
	context.AfterFunc(l.life, func() { file.Close() })
	return logr.FromSlogHandler(slog.NewTextHandler(file, nil)), nil
}

// await polls until check returns nil. If it gives up, it says what check last
// said.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if ctx.Err() == nil {
			last = err
		}
		if errors.Is(err, errCrashing) {
			return false, err
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, cmp.Or(last, err))
	}
	return nil
}
