// Package registry configures a node's container runtime from the node's RegistryConfigs.
//
// Each entry is resolved into routes (package route), which the runtime's engine renders into claims on
// files (containerd, crio, docker). Those are verified (verify), written so that they can be undone
// (hostfiles), and activated. An entry that fails a step keeps its previous version.
package registry

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/containerd"
	"github.com/hubward/hubward/node/registry/crio"
	"github.com/hubward/hubward/node/registry/docker"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/task"
)

// Options configure a Task.
type Options struct {
	// Root is the node's file system.
	Root host.Root

	// ManageContainerdConfig allows setting containerd's config_path, and
	// restarting containerd for it.
	ManageContainerdConfig bool

	// VerifyInterval is the time between two verifications of a working entry.
	// Zero is one minute.
	VerifyInterval time.Duration
}

// Task is the task.Task for RegistryConfigs.
type Task struct {
	root           host.Root
	engines        map[string]engine.Engine
	verifyInterval time.Duration

	// editor and record are nil until they have been read from the node.
	editor *hostfiles.Editor
	record *record
	store  *host.Record[record]

	verifiers     map[string]*engine.Job[verification]
	writeFailures map[string]writeFailure
}

// New returns a Task. It touches nothing until Sync.
func New(options Options) *Task {
	return &Task{
		root:  options.Root,
		store: host.NewRecord[record](options.Root, "registries.json"),
		engines: map[string]engine.Engine{
			spokev1.RuntimeContainerd: &containerd.Engine{Root: options.Root, ManageConfig: options.ManageContainerdConfig},
			spokev1.RuntimeCRIO:       &crio.Engine{Root: options.Root},
			spokev1.RuntimeDocker:     &docker.Engine{Root: options.Root},
		},
		verifyInterval: cmp.Or(options.VerifyInterval, time.Minute),
		verifiers:      map[string]*engine.Job[verification]{},
		writeFailures:  map[string]writeFailure{},
	}
}

// Sync implements task.Task.
func (t *Task) Sync(ctx context.Context, in task.Input) task.Outcome {
	if in.Wake == nil {
		in.Wake = func() {}
	}
	if err := t.open(ctx, in); err != nil {
		// Without its records the agent would take its own files for originals.
		out := task.Outcome{Results: map[string]task.Result{}}
		for _, name := range in.Names() {
			out.Results[name] = resultOf(err)
		}
		return out
	}
	t.record.Lost.ForgetAccepted(in)

	// An engine may change a file for itself, and must then see the result.
	const maxReconciles = 4
	var repairs []string
	for n := 1; ; n++ {
		rc := reconciler{Task: t, in: in, view: t.inspect(ctx, in)}
		out, again := rc.reconcile(ctx)
		if repairs = append(repairs, out.Repairs...); !again || n == maxReconciles {
			out.Repairs = repairs
			return out
		}
	}
}

// open reads the records once. If the originals are lost, it recovers what it can.
func (t *Task) open(ctx context.Context, in task.Input) error {
	if t.record != nil {
		return nil
	}
	editor, found, err := hostfiles.Open(t.root, "registries-originals.json")
	if err != nil {
		return err
	}
	rec, _, err := t.store.Load()
	if err != nil {
		return err
	}
	if rec.Versions == nil {
		rec.Versions = map[string]version{}
	}
	t.editor, t.record = editor, &rec
	if found {
		t.recoverVersions()
	} else {
		slog.DebugContext(ctx, "The node has no record of originals; recovering it from the status", "reportedEntries", len(in.Reported))
		t.recoverOriginals(in, t.inspect(ctx, in))
	}
	return nil
}

func (t *Task) inspect(ctx context.Context, in task.Input) engine.View {
	if err := otherManager(t.root, in.Node); err != nil {
		return unsupportedView{err}
	}
	e, ok := t.engines[in.Node.Runtime]
	if !ok {
		return unsupportedView{task.Errorf(reasons.UnknownRuntime, "the container runtime %q is not containerd, cri-o or docker", in.Node.Runtime)}
	}
	return e.Inspect(ctx, in, engine.Files{Original: t.editor.Preview(nil), Current: t.editor.Preview(claimsOf(t.record.Versions))})
}
