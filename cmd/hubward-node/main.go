// Command hubward-node is the node agent. The spoke runs it as a DaemonSet.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/gc"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/node"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry"
	"github.com/hubward/hubward/node/task"
	"github.com/hubward/hubward/node/tuning"
)

var (
	nodeName         = flag.String("node-name", "", "The name of this node. Required.")
	hostRoot         = flag.String("host-root", "", "Where the node's / is mounted. Required.")
	scratchDir       = flag.String("scratch-dir", "/run/hubward", "A folder that lasts as long as the pod.")
	manageContainerd = flag.Bool("manage-containerd-config", false, "Set containerd's config_path where it lacks one, and restart it.")
	allowCommands    = flag.Bool("allow-profile-commands", false, "Let TuneD profiles run commands.")
)

// gcPercent trades a little CPU for a smaller heap on every node.
const gcPercent = 50

func main() {
	gc.DefaultPercent(gcPercent)
	var level slog.Level
	flag.TextVar(&level, "log-level", slog.LevelInfo, "info or debug.")
	flag.Parse()
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	klog.SetSlogLogger(slog.Default())
	slog.Info("Starting", "program", "hubward-node", "version", names.Version())
	logGoroutinesOnSignal()
	if err := run(); err != nil {
		slog.Error("Exiting", "error", err)
		os.Exit(1)
	}
}

func run() error {
	if *nodeName == "" || *hostRoot == "" {
		return errors.New("--node-name and --host-root are required")
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("finding the API server: %w", err)
	}
	config.UserAgent = "hubward-node/" + names.Version()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	root := host.Root(*hostRoot)
	return node.Run(ctx, node.Options{Config: config, NodeName: *nodeName, Root: root, Tasks: map[string]task.Task{
		spokev1.RegistryConfigKind: registry.New(registry.Options{Root: root, ManageContainerdConfig: *manageContainerd}),
		spokev1.TuningKind:         tuning.New(tuning.Options{Root: root, ScratchDir: *scratchDir, AllowCommands: *allowCommands}),
	}})
}
