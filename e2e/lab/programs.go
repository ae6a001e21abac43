package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Kubectl runs kubectl as the cluster's administrator, and returns what it
// printed. An error holds what it printed to stderr.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return run(c.Command(ctx, c.lab.ControlPlaneBinary("kubectl"), args...))
}

// Apply runs `kubectl apply` on a manifest.
func (c *Cluster) Apply(ctx context.Context, manifest string) error {
	cmd := c.Command(ctx, c.lab.ControlPlaneBinary("kubectl"), "apply", "--filename", "-")
	cmd.Stdin = AsYAML(manifest)
	_, err := run(cmd)
	return err
}

// AsYAML returns a manifest for kubectl's input. An old kubectl takes whatever begins with a brace for JSON.
func AsYAML(manifest string) io.Reader { return strings.NewReader("---\n" + manifest) }

// Hubward runs the hubward CLI as Kubectl runs kubectl.
func (c *Cluster) Hubward(ctx context.Context, args ...string) (string, error) {
	return run(c.Command(ctx, c.lab.Binary("hubward"), args...))
}

// Shell runs commands with `sh -e`, as Kubectl runs kubectl, which is on their
// PATH. They find args as "$1" and so on.
func (c *Cluster) Shell(ctx context.Context, commands string, args ...string) (string, error) {
	cmd := c.Command(ctx, "sh", append([]string{"-ec", commands, "sh"}, args...)...)
	cmd.Env = append(cmd.Env, "PATH="+c.lab.controlPlane+string(filepath.ListSeparator)+os.Getenv("PATH"))
	return run(cmd)
}

// Command prepares a command that runs in the source tree's root, with
// KUBECONFIG naming this cluster.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = c.lab.Source
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.path("cache"))
	return cmd
}

func output(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	out, err := run(cmd)
	return strings.TrimSpace(out), err
}

func run(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

// findSource looks for the charts above the working directory, and then above
// where this file was compiled.
func findSource() (string, error) {
	working, err := os.Getwd()
	if err != nil {
		return "", err
	}
	_, compiled, _, _ := runtime.Caller(0)
	for _, dir := range []string{working, compiled} {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, "charts", "hub", "Chart.yaml")); err == nil {
				return dir, nil
			}
		}
	}
	return "", errors.New("cannot find charts/hub: run the lab from inside Hubward's source tree")
}
