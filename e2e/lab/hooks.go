package lab

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const hookPoll = 250 * time.Millisecond

// Test is `helm test --logs`. The test's program also gets the flags.
func (c *Cluster) Test(ctx context.Context, release Release, flags ...string) (string, error) {
	return c.withHooks(ctx, release, flags, func(helm *action.Configuration) error {
		test := action.NewReleaseTesting(helm)
		test.Namespace, test.Timeout = release.Namespace, startTimeout
		_, shutdown, err := test.Run(release.Name)
		return errors.Join(err, shutdown())
	})
}

// Uninstall is `helm uninstall`.
func (c *Cluster) Uninstall(release Release) error { return c.uninstall(release, false) }

// UninstallWithoutHooks is `helm uninstall --no-hooks`.
func (c *Cluster) UninstallWithoutHooks(release Release) error { return c.uninstall(release, true) }

func (c *Cluster) uninstall(release Release, noHooks bool) error {
	logs, err := c.withHooks(c.lab.life, release, nil, func(helm *action.Configuration) error {
		uninstall := action.NewUninstall(helm)
		uninstall.WaitStrategy, uninstall.DeletionPropagation = kube.HookOnlyStrategy, "background"
		uninstall.Timeout, uninstall.DisableHooks = startTimeout, noHooks
		_, err := uninstall.Run(release.Name)
		return err
	})
	if err != nil {
		return fmt.Errorf("uninstalling %s from %s: %w\n%s", release.Name, c.Name, err, logs)
	}
	return nil
}

// withHooks runs the hooks' pods while Helm acts.
func (c *Cluster) withHooks(ctx context.Context, release Release, flags []string, act func(*action.Configuration) error) (string, error) {
	helm, err := c.helm(release.Namespace)
	if err != nil {
		return "", err
	}
	ctx, stop := context.WithCancel(ctx)
	printed := make(chan string)
	go func() { printed <- c.RunHooks(ctx, flags...) }()
	err = act(helm)
	stop()
	return <-printed, err
}

// RunHooks runs the pods of Helm's hooks until ctx ends, and returns what they
// printed. Test and Uninstall do so themselves; this is for a helm outside the lab.
func (c *Cluster) RunHooks(ctx context.Context, flags ...string) string {
	var logs strings.Builder
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var pods corev1.PodList
		_ = c.Client.List(ctx, &pods, client.MatchingFields{"status.phase": string(corev1.PodPending)}) // The next round tries again.
		for _, pod := range pods.Items {
			if pod.Annotations[releasev1.HookAnnotation] != "" {
				logs.WriteString(c.runHook(ctx, &pod, flags))
			}
		}
	}, hookPoll)
	return logs.String()
}

func (c *Cluster) runHook(ctx context.Context, pod *corev1.Pod, flags []string) string {
	out, err := c.execHook(ctx, pod, flags)
	before := pod.DeepCopy()
	if pod.Status.Phase = corev1.PodSucceeded; err != nil {
		pod.Status.Phase, out = corev1.PodFailed, fmt.Appendln(out, err)
	}
	if err := c.Client.Status().Patch(ctx, pod, client.MergeFrom(before)); err != nil && ctx.Err() == nil {
		out = fmt.Appendln(out, err)
	}
	return string(out)
}

var serviceFlag = regexp.MustCompile(`^(--[a-z]+=)([-a-z0-9]+)\.([-a-z0-9]+)\.svc:[0-9]+$`)

// execHook runs a pod's program with its ServiceAccount's token. A Service's address
// among its arguments moves to a proxy on loopback.
func (c *Cluster) execHook(ctx context.Context, pod *corev1.Pod, flags []string) ([]byte, error) {
	kubeconfig, err := c.ServiceAccountKubeconfig(ctx, pod.Namespace, pod.Spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	container := pod.Spec.Containers[0]
	args := slices.Concat(container.Args, flags)
	for i, arg := range args {
		if match := serviceFlag.FindStringSubmatch(arg); match != nil {
			proxy, err := c.kubelet.Expose(ctx, client.ObjectKey{Namespace: match[3], Name: match[2]})
			if err != nil {
				return nil, err
			}
			args[i] = match[1] + proxy.Address()
		}
	}
	cmd := exec.CommandContext(ctx, c.lab.program(container), args...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig}
	return cmd.CombinedOutput()
}
