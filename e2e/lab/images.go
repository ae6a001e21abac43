package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hubward/hubward/e2e/lab/internal/kubelet"
	"github.com/hubward/hubward/e2e/lab/internal/process"
)

// Image stands in for a container image.
type Image = kubelet.Image

// AddImage lets pods of that image run, with their own commands, environment
// and mounts. That needs bubblewrap. Their servers may listen on every address,
// so the lab should be in a network namespace of its own.
func (c *Cluster) AddImage(name string, image Image) { c.kubelet.AddImage(name, image) }

// PodLogs returns what the pods of added images have printed, for those whose
// names start with prefix.
func (c *Cluster) PodLogs(prefix string) string {
	var logs strings.Builder
	files, _ := filepath.Glob(c.kubelet.ImagePodLog(prefix) + "*") // A pod's name is a valid pattern.
	for _, file := range files {
		data, _ := os.ReadFile(file)
		logs.Write(data)
	}
	return logs.String()
}

// StartControllers runs some of the real kube-controller-manager's controllers,
// such as statefulset and job.
func (c *Cluster) StartControllers(controllers ...string) error {
	program, err := c.lab.serverProgram("kube-controller-manager")
	if err != nil {
		return err
	}
	c.lab.Supervise(c.Name+".kube-controller-manager", func() *exec.Cmd {
		return exec.Command(program, "--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(controllers, ","), "--leader-elect=false", "--secure-port=0")
	})
	return nil
}

// StartScheduler runs the real kube-scheduler until ctx ends.
func (c *Cluster) StartScheduler(ctx context.Context) error {
	program, err := c.lab.serverProgram("kube-scheduler")
	if err != nil {
		return err
	}
	c.lab.supervise(ctx, c.Name+".kube-scheduler", func() *exec.Cmd {
		return exec.Command(program, "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0")
	})
	return nil
}

func (l *Lab) serverProgram(name string) (string, error) {
	program := l.ControlPlaneBinary(name)
	if _, err := os.Stat(program); err != nil {
		if program, err = exec.LookPath(name); err != nil {
			return "", fmt.Errorf("put %s beside kube-apiserver or on PATH, as conda-forge's kubernetes-server does: %w", name, err)
		}
	}
	return program, nil
}

// RunWorkloads starts Kubernetes's own workload controllers and garbage collector. Their pods are
// simulated, by their first image: with "crash" in its name a pod crashes, with "hang" it neither
// ends nor turns ready, and any other is ready, or succeeds, at once.
func (c *Cluster) RunWorkloads() error {
	c.kubelet.SimulatePods()
	return c.StartControllers("deployment", "replicaset", "statefulset", "daemonset", "job", "ttl-after-finished", "disruption", "pvc-protection", "garbagecollector")
}

// Supervise keeps a program running for as long as the lab lives, with its
// output in logs/name.
func (l *Lab) Supervise(name string, command func() *exec.Cmd) { l.supervise(l.life, name, command) }

func (l *Lab) supervise(ctx context.Context, name string, command func() *exec.Cmd) {
	p := process.Start(ctx, process.Spec{
		LogFile: l.path("logs", name), PIDFile: l.path("pids", name),
		Command: func(context.Context) (*exec.Cmd, error) { return command(), nil },
	})
	l.running.Go(func() { <-p.Done() })
}
