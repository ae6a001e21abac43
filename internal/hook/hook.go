// Package hook runs the short tasks that the charts give to pods of their own:
// `helm test`, the clean-up after `helm uninstall`, and a spoke's upgrade of itself.
package hook

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube/starting"
)

const (
	retryInterval = 500 * time.Millisecond
	callTimeout   = 10 * time.Second
)

// ErrInstalled means that the chart's controller runs, or may do so again.
var ErrInstalled = errors.New("the chart is still installed")

// Env is what a task works with.
type Env struct {
	// Client has no cache.
	Client client.Client

	// Namespace is the chart's.
	Namespace string

	// Service is the host:port of the chart's Service that a test calls.
	Service string
}

// Task returns a sentence on what it found or did. It is retried until it succeeds or its
// time is over, so it must be safe to repeat.
type Task func(context.Context, Env) (string, error)

// Main runs the task that the program's first argument names, and exits. If that
// names none, it returns.
func Main(tasks map[string]Task) {
	if len(os.Args) < 2 || tasks[os.Args[1]] == nil {
		return
	}
	var env Env
	flags := flag.NewFlagSet(os.Args[1], flag.ExitOnError)
	flags.StringVar(&env.Namespace, "namespace", "", "The namespace that the chart is installed in.")
	flags.StringVar(&env.Service, "service", "", "The host:port of the Service that a test calls.")
	timeout := flags.Duration("patience", time.Minute, "How long a failing task is tried again.")
	_ = flags.Parse(os.Args[2:]) // It exits on an error.

	var err error
	if env.Client, err = connect(); err == nil {
		err = retry(context.Background(), tasks[os.Args[1]], env, *timeout, os.Stdout)
	}
	// Argo CD runs the clean-up also for an Application that leaves its objects in place, and repeats a hook until it succeeds.
	if errors.Is(err, ErrInstalled) {
		fmt.Println("Nothing to do:", err)
	} else if err != nil {
		fmt.Println("Failed:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func connect() (client.Client, error) {
	log.SetLogger(logr.Discard())
	cfg, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the API server: %w", err)
	}
	cfg.Timeout = callTimeout
	starting.DoubtRefusals(cfg)
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(appsv1.AddToScheme, corev1.AddToScheme, coordinationv1.AddToScheme, rbacv1.AddToScheme, hubv1.AddToScheme, spokev1.AddToScheme)
	types.Register(admissionv1.AddToScheme, batchv1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.New(cfg, client.Options{Scheme: scheme})
}

// retry runs a task until it succeeds or the timeout has passed. It never cancels an
// attempt, so the error that it returns names a cause and not a deadline.
func retry(ctx context.Context, task Task, env Env, timeout time.Duration, out io.Writer) error {
	var printed string
	for deadline := time.Now().Add(timeout); ; time.Sleep(retryInterval) {
		outcome, err := task(ctx, env)
		switch {
		case err == nil:
			fmt.Fprintln(out, outcome)
			return nil
		case time.Now().After(deadline):
			return err
		case err.Error() != printed:
			printed = err.Error()
			fmt.Fprintln(out, "Trying again:", printed)
		}
	}
}

// Leader returns the pod that holds a program's Lease, if it still renews it.
func (e Env) Leader(ctx context.Context, program string) (string, error) {
	lease := &coordinationv1.Lease{}
	if err := e.Client.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: program}, lease); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading the Lease %s: %w", program, err)
	}
	spec := lease.Spec
	if spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.RenewTime == nil || spec.LeaseDurationSeconds == nil ||
		time.Since(spec.RenewTime.Time) > time.Duration(*spec.LeaseDurationSeconds)*time.Second {
		return "", fmt.Errorf("no pod of %s is at work; see: kubectl --namespace %s get pods", program, e.Namespace)
	}
	return *spec.HolderIdentity, nil
}
