package kubelet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mountPaths maps each of the container's mount paths to a folder here.
func mountPaths(pod *Pod, nodeRoot string) map[string]string {
	dirs := map[string]string{}
	for _, volume := range pod.Object.Spec.Volumes {
		if dirs[volume.Name] = pod.volumeDir(volume); volume.HostPath != nil {
			dirs[volume.Name] = filepath.Join(nodeRoot, volume.HostPath.Path)
		}
	}
	paths := map[string]string{}
	for _, mount := range pod.Object.Spec.Containers[0].VolumeMounts {
		paths[filepath.Clean(mount.MountPath)] = filepath.Join(dirs[mount.Name], mount.SubPath)
	}
	return paths
}

func (p *Pod) volumeDir(volume corev1.Volume) string {
	return filepath.Join(p.dir, "volumes", volume.Name)
}

// refreshFiles brings a pod's volumes and its token up to date.
func (k *Kubelet) refreshFiles(ctx context.Context, pod *Pod) error {
	pod.files.Lock()
	defer pod.files.Unlock()
	if err := k.refreshToken(ctx, pod); err != nil {
		return err
	}
	for _, volume := range pod.Object.Spec.Volumes {
		if err := k.refreshVolume(ctx, pod, volume); err != nil {
			return fmt.Errorf("mounting the volume %s: %w", volume.Name, err)
		}
	}
	return nil
}

func (k *Kubelet) refreshVolume(ctx context.Context, pod *Pod, volume corev1.Volume) error {
	get := func(name string, object client.Object, optional *bool) error {
		err := k.cached.Get(ctx, client.ObjectKey{Namespace: pod.Object.Namespace, Name: name}, object)
		if ptr.Deref(optional, false) {
			return client.IgnoreNotFound(err)
		}
		return err
	}
	switch dir := pod.volumeDir(volume); {
	case volume.HostPath != nil:
		return nil
	case volume.EmptyDir != nil:
		return os.MkdirAll(dir, 0o755)
	case volume.Secret != nil && volume.Secret.Items == nil:
		var secret corev1.Secret
		if err := get(volume.Secret.SecretName, &secret, volume.Secret.Optional); err != nil {
			return err
		}
		return project(dir, secret.Data)
	case volume.ConfigMap != nil && volume.ConfigMap.Items == nil:
		var configMap corev1.ConfigMap
		if err := get(volume.ConfigMap.Name, &configMap, volume.ConfigMap.Optional); err != nil {
			return err
		}
		files := map[string][]byte{}
		maps.Copy(files, configMap.BinaryData)
		for name, text := range configMap.Data {
			files[name] = []byte(text)
		}
		return project(dir, files)
	default:
		return errors.New("the lab mounts only hostPath, emptyDir, and whole Secrets and ConfigMaps")
	}
}

// project changes all of a volume's files at once, as the kubelet does: each is
// a link through ..data, which moves to a new folder. A program that reloads
// them therefore sees the events that it would see in a pod.
func project(dir string, files map[string][]byte) error {
	link := filepath.Join(dir, "..data")
	old := readFiles(link)
	if old != nil && maps.EqualFunc(old, files, bytes.Equal) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	next, err := os.MkdirTemp(dir, "..")
	if err != nil {
		return err
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(next, name), data, 0o644); err != nil {
			return err
		}
	}
	previous, _ := filepath.EvalSymlinks(link) // There is none the first time.
	if err := renameio.Symlink(filepath.Base(next), link); err != nil {
		return err
	}
	for name := range files {
		delete(old, name)
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	for name := range old {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return os.RemoveAll(previous)
}

// readFiles returns a folder's files, or nil if it cannot.
func readFiles(dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		if files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name())); err != nil {
			return nil
		}
	}
	return files
}
