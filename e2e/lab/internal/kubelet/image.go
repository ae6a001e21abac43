package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Image stands in for a container image: this machine's /usr and /etc, and more
// folders, all read-only in a root that is otherwise empty.
type Image struct {
	// Dirs maps paths in the container to paths on this machine.
	Dirs       map[string]string
	Env        []string
	WorkingDir string
}

// AddImage lets pods of that image run from now on.
func (k *Kubelet) AddImage(name string, image Image) { k.images.Store(name, image) }

// containerCommand runs a container's own command, as its own user and with its
// own mounts, in bubblewrap. The network is the lab's, so an argument that is a
// declared port's number becomes a free one.
func (r *imagePod) containerCommand(ctx context.Context, c corev1.Container) (*exec.Cmd, error) {
	stored, _ := r.kubelet.images.Load(c.Image)
	image := stored.(Image)
	shm := filepath.Join(r.dir, ".shm") // A pod's containers share it.
	if err := os.MkdirAll(shm, 0o755); err != nil {
		return nil, err
	}
	args := []string{"--dev", "/dev", "--bind", shm, "/dev/shm", "--bind", "/proc", "/proc", "--tmpfs", "/tmp"}
	if s := r.object.Spec.SecurityContext; s.RunAsUser != nil && s.RunAsGroup != nil {
		args = append(args, "--unshare-user", "--uid", fmt.Sprint(*s.RunAsUser), "--gid", fmt.Sprint(*s.RunAsGroup))
	}
	// One by one, so that volumes can be mounted beside them.
	system, _ := filepath.Glob("/etc/*")
	for _, path := range append(system, "/usr", "/bin", "/lib", "/lib64") {
		args = append(args, "--ro-bind-try", path, path)
	}
	for _, path := range slices.Sorted(maps.Keys(image.Dirs)) {
		args = append(args, "--ro-bind", image.Dirs[path], path)
	}
	for _, mount := range c.VolumeMounts {
		dir, err := r.volume(ctx, mount.Name)
		if err != nil {
			return nil, fmt.Errorf("mounting the volume %s: %w", mount.Name, err)
		}
		args = append(args, "--bind", filepath.Join(dir, mount.SubPath), mount.MountPath)
	}

	variables, err := r.environment(ctx, c)
	if err != nil {
		return nil, err
	}
	args = append(args, "--chdir", image.WorkingDir, "--")
	for _, arg := range slices.Concat(c.Command, c.Args) {
		if number, err := strconv.Atoi(arg); err == nil && r.ports[number] != nil {
			arg = r.ports[number].Number()
		}
		args = append(args, expand(arg, variables))
	}
	cmd := exec.Command("bwrap", args...)
	cmd.Env = slices.Clone(image.Env)
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, nil
}

func (r *imagePod) environment(ctx context.Context, c corev1.Container) (map[string]string, error) {
	variables := map[string]string{}
	for _, from := range c.EnvFrom {
		var data map[string][]byte
		var err error
		if from.SecretRef != nil {
			data, err = r.data(ctx, &corev1.Secret{}, from.SecretRef.Name)
		} else {
			data, err = r.data(ctx, &corev1.ConfigMap{}, from.ConfigMapRef.Name)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			variables[from.Prefix+key] = string(value)
		}
	}
	for _, variable := range c.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			variables[variable.Name] = expand(variable.Value, variables)
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.name":
			variables[variable.Name] = r.object.Name
		case from.SecretKeyRef != nil:
			data, err := r.data(ctx, &corev1.Secret{}, from.SecretKeyRef.Name)
			if err != nil {
				return nil, err
			}
			variables[variable.Name] = string(data[from.SecretKeyRef.Key])
		default:
			return nil, fmt.Errorf("the lab cannot fill in the variable %s", variable.Name)
		}
	}
	return variables, nil
}

// volume brings a volume's folder up to date, and returns it.
func (r *imagePod) volume(ctx context.Context, name string) (_ string, err error) {
	volumes, dir := r.object.Spec.Volumes, filepath.Join(r.dir, name)
	var data map[string][]byte
	var items []corev1.KeyToPath
	switch v := volumes[slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == name })]; {
	case v.EmptyDir != nil:
		return dir, os.MkdirAll(dir, 0o755)
	case v.Secret != nil:
		data, err = r.data(ctx, &corev1.Secret{}, v.Secret.SecretName)
		items = v.Secret.Items
	case v.ConfigMap != nil:
		data, err = r.data(ctx, &corev1.ConfigMap{}, v.ConfigMap.Name)
		items = v.ConfigMap.Items
	default:
		err = errors.New("the lab mounts only emptyDir, Secrets and ConfigMaps")
	}
	if err != nil {
		return "", err
	}
	files := data
	if items != nil {
		files = map[string][]byte{}
		for _, item := range items {
			files[item.Path] = data[item.Key]
		}
	}
	return dir, project(dir, files)
}

// data reads a Secret or ConfigMap beside the pod.
func (r *imagePod) data(ctx context.Context, into client.Object, name string) (map[string][]byte, error) {
	if err := r.kubelet.live.Get(ctx, client.ObjectKey{Namespace: r.object.Namespace, Name: name}, into); err != nil {
		return nil, err
	}
	if secret, ok := into.(*corev1.Secret); ok {
		return secret.Data, nil
	}
	configMap, data := into.(*corev1.ConfigMap), map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, text := range configMap.Data {
		data[key] = []byte(text)
	}
	return data, nil
}
