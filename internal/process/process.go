// Package process is what the hub and the spoke share as programs: flags,
// logging, probes, metrics and leader election.
package process

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	goruntime "runtime"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/hubward/hubward/internal/kube/starting"
	"github.com/hubward/hubward/internal/kube/watchguard"
	"github.com/hubward/hubward/internal/names"
)

// leaseCallTimeout leaves room for a second try within the renew deadline.
const leaseCallTimeout = 5 * time.Second

// Options are the flags of every controller process.
type Options struct {
	Namespace string
	PodName   string
	Resync    time.Duration

	name           string
	metricsAddress string
	probeAddress   string
	pprofAddress   string
}

// Main parses the flags, which the caller may have added to, and calls run
// until a signal arrives. name is that of the program and of its Lease.
func Main(name, defaultNamespace string, run func(context.Context, Options) error) {
	opts := Options{name: name}
	var level slog.Level
	flag.StringVar(&opts.Namespace, "namespace", defaultNamespace, "The namespace that the chart is installed in.")
	flag.StringVar(&opts.PodName, "pod-name", "", "This pod's name, which no other replica has. Required.")
	flag.DurationVar(&opts.Resync, "resync", 10*time.Minute, "How often everything is reconciled again, with jitter.")
	flag.StringVar(&opts.metricsAddress, "metrics-bind-address", ":8080", "Where /metrics is served.")
	flag.StringVar(&opts.probeAddress, "health-probe-bind-address", ":8081", "Where /healthz and /readyz are served.")
	flag.StringVar(&opts.pprofAddress, "pprof-bind-address", os.Getenv("HUBWARD_PPROF_ADDRESS"),
		"Where /debug/pprof is served, such as 127.0.0.1:6060. Empty means nowhere. The charts' env can set it as HUBWARD_PPROF_ADDRESS.")
	flag.TextVar(&level, "log-level", slog.LevelInfo, "info or debug.")
	flag.Parse()
	if opts.pprofAddress == "" {
		goruntime.MemProfileRate = 0 // Its samples take memory, and nobody could read them.
	}

	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level, ReplaceAttr: nameFuncs}))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	logger.Info("Starting", "program", name, "version", names.Version())
	promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
		Name:        "hubward_build_info",
		Help:        "1 for each process, with its program and version.",
		ConstLabels: prometheus.Labels{"program": name, "version": names.Version()},
	}).Set(1)

	if err := run(log.IntoContext(signals.SetupSignalHandler(), logger), opts); err != nil {
		logger.Error(err, "Exiting")
		os.Exit(1)
	}
}

// nameFuncs replaces a function in a log line, because JSON cannot encode it. controller-runtime logs
// event sources, and many of them are functions.
func nameFuncs(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() == slog.KindAny && reflect.ValueOf(attr.Value.Any()).Kind() == reflect.Func {
		return slog.String(attr.Key, "func")
	}
	return attr
}

// NewManager returns a manager for the cluster that the process runs in. The functions in adjust may
// change any of its options.
func (o Options) NewManager(scheme *runtime.Scheme, byObject map[client.Object]cache.ByObject, adjust ...func(*manager.Options)) (manager.Manager, error) {
	if o.PodName == "" {
		return nil, errors.New("--pod-name is required")
	}
	cfg, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the API server: %w", err)
	}
	cfg.UserAgent = o.name + "/" + names.Version()
	starting.DoubtRefusals(cfg)
	lock, err := o.leaderLock(cfg)
	if err != nil {
		return nil, err
	}
	options := manager.Options{
		Scheme:                              scheme,
		Cache:                               o.CacheOptions(byObject),
		Metrics:                             metricsserver.Options{BindAddress: o.metricsAddress},
		HealthProbeBindAddress:              o.probeAddress,
		PprofBindAddress:                    o.pprofAddress,
		LeaderElection:                      true,
		LeaderElectionID:                    o.name,
		LeaderElectionResourceLockInterface: lock,
		LeaderElectionReleaseOnCancel:       true,
	}
	for _, f := range adjust {
		f(&options)
	}
	mgr, err := manager.New(cfg, options)
	if err != nil {
		return nil, fmt.Errorf("setting up the manager: %w", err)
	}
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping))
}

// CacheOptions returns the options of a cache that holds only what is watched, and
// lists again after an outage.
func (o Options) CacheOptions(byObject map[client.Object]cache.ByObject) cache.Options {
	return cache.Options{
		ByObject:                    byObject,
		SyncPeriod:                  &o.Resync,
		DefaultTransform:            cache.TransformStripManagedFields(),
		ReaderFailOnMissingInformer: true,
		NewInformer:                 new(watchguard.Guard).NewInformer,
	}
}

// leaderLock identifies the holder by pod name alone. A pod never runs its
// container twice at once, so a restarted one may go on leading without
// waiting for its own Lease to lapse.
func (o Options) leaderLock(cfg *rest.Config) (resourcelock.Interface, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.Timeout = leaseCallTimeout
	leases, err := coordinationv1.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("setting up leader election: %w", err)
	}
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: o.Namespace, Name: o.name},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: o.PodName},
	}, nil
}
