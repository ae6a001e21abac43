package kubelet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// command prepares a pod's files, and returns what runs in its container's place.
func (k *Kubelet) command(ctx context.Context, pod *Pod) (*exec.Cmd, error) {
	machine, err := k.machineOf(ctx, pod.Object.Spec.NodeName)
	if err != nil {
		return nil, err
	}
	if err := k.refreshFiles(ctx, pod); err != nil {
		return nil, err
	}
	box := sandbox{paths: mountPaths(pod, machine.Root), addresses: map[string]string{}}
	for number, port := range pod.ports {
		box.addresses[":"+strconv.Itoa(int(number))] = port.Address()
	}
	args, env, err := box.resolve(pod.Object)
	if err != nil {
		return nil, err
	}

	argv := slices.Concat(machine.Wrapper, []string{k.Program(pod.Object.Spec.Containers[0])}, args[1:])
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = pod.dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + pod.Kubeconfig()}, env...)
	return cmd, nil
}

// sandbox says what stands in for a container's mount paths and ports.
type sandbox struct {
	paths, addresses map[string]string
}

// resolve returns the container's command line and environment.
func (s sandbox) resolve(pod *corev1.Pod) (args, env []string, err error) {
	container := pod.Spec.Containers[0]
	fields := map[string]string{
		"metadata.name":           pod.Name,
		"metadata.namespace":      pod.Namespace,
		"metadata.uid":            string(pod.UID),
		"spec.nodeName":           pod.Spec.NodeName,
		"spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.podIP":            "127.0.0.1",
	}
	variables := map[string]string{}
	for _, variable := range container.Env {
		value := expand(variable.Value, variables)
		if from := variable.ValueFrom; from != nil {
			if from.FieldRef == nil || fields[from.FieldRef.FieldPath] == "" {
				return nil, nil, fmt.Errorf("the lab cannot fill in the variable %s: it knows only a pod's names and address", variable.Name)
			}
			value = fields[from.FieldRef.FieldPath]
		}
		variables[variable.Name] = value
		env = append(env, variable.Name+"="+s.relocate(value))
	}

	args = slices.Concat(container.Command, container.Args)
	for i := 1; i < len(args); i++ {
		arg := expand(args[i], variables)
		if flag, value, found := strings.Cut(arg, "="); found {
			args[i] = flag + "=" + s.relocate(value)
		} else {
			args[i] = s.relocate(arg)
		}
	}
	return args, env, nil
}

// relocate moves a declared port, or a path in a volume, to its stand-in.
func (s sandbox) relocate(value string) string {
	if address, found := s.addresses[value]; found {
		return address
	}
	for dir := value; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if moved, found := s.paths[dir]; found {
			return filepath.Join(moved, strings.TrimPrefix(value, dir))
		}
	}
	return value
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) as the kubelet does: $$ is a dollar sign, and an
// unknown name stays as it is.
func expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, found := variables[match[2:len(match)-1]]; found {
			return value
		}
		return match
	})
}
