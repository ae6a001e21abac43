//go:build real && linux

package registries_test

import (
	"context"
	"io"
	"os/exec"
	"regexp"
	"time"

	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/containerd/v2/core/remotes/docker/config"
	"github.com/containerd/containerd/v2/version"
	"github.com/containerd/log"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// puller is something that pulls images as a node's runtime does.
type puller struct {
	name, runtime string

	// start readies it on a fresh node, and returns the version that the kubelet
	// would report.
	start func() string
	pull  func(name string) error
}

var engines = []puller{containerdDaemon, containerdResolver, skopeo, dockerDaemon}

func (e puller) prepare() spokev1.NodeInfo {
	freshNode()
	return spokev1.NodeInfo{Runtime: e.runtime, RuntimeVersion: e.start()}
}

const (
	containerdConfig = "/etc/containerd/config.toml"
	containerdSocket = "/run/containerd/containerd.sock"

	// The native snapshotter needs nothing of the kernel.
	withoutConfigPath = "version = 2\n\n[plugins.\"io.containerd.grpc.v1.cri\".containerd]\n  snapshotter = \"native\"\n"
	withConfigPath    = withoutConfigPath + "[plugins.\"io.containerd.grpc.v1.cri\".registry]\n  config_path = \"/etc/containerd/certs.d\"\n"
)

var containerdDaemon = puller{
	name: "containerd, through the CRI", runtime: spokev1.RuntimeContainerd,
	start: func() string {
		write(containerdConfig, withConfigPath)
		startContainerd()
		return versionOf("containerd")
	},
	pull: func(name string) error { return pullThroughCRI(containerdSocket, name) },
}

func startContainerd(args ...string) *daemon {
	GinkgoHelper()
	d := start("containerd", args...)
	awaitCRI(containerdSocket)
	return d
}

func awaitCRI(socket string) {
	GinkgoHelper()
	Eventually(callCRI).WithArguments(socket, func(ctx context.Context, images criv1.ImageServiceClient) error {
		_, err := images.ListImages(ctx, &criv1.ListImagesRequest{})
		return err
	}).Should(Succeed())
}

func pullThroughCRI(socket, name string) error {
	return callCRI(socket, func(ctx context.Context, images criv1.ImageServiceClient) error {
		_, err := images.PullImage(ctx, &criv1.PullImageRequest{Image: &criv1.ImageSpec{Image: name}})
		return err
	})
}

func callCRI(socket string, call func(context.Context, criv1.ImageServiceClient) error) error {
	connection, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return call(ctx, criv1.NewImageServiceClient(connection))
}

var containerdResolver = puller{
	name: "containerd 2's resolver", runtime: spokev1.RuntimeContainerd,
	start: func() string {
		write(containerdConfig, withConfigPath)
		return version.Version
	},
	pull: func(name string) error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		log.L.Logger.SetOutput(GinkgoWriter)
		hosts := config.ConfigureHosts(ctx, config.HostOptions{HostDir: config.HostDirFromRoot("/etc/containerd/certs.d")})
		resolver := docker.NewResolver(docker.ResolverOptions{Hosts: hosts})
		name, descriptor, err := resolver.Resolve(ctx, name)
		if err != nil {
			return err
		}
		fetcher, err := resolver.Fetcher(ctx, name)
		if err != nil {
			return err
		}
		manifest, err := fetcher.Fetch(ctx, descriptor)
		if err != nil {
			return err
		}
		defer manifest.Close()
		_, err = io.Copy(io.Discard, manifest)
		return err
	},
}

// skopeo reads CRI-O's registry settings through the same library.
var skopeo = puller{
	name: "skopeo, for CRI-O", runtime: spokev1.RuntimeCRIO,
	start: func() string {
		write("/etc/containers/registries.conf", "")
		return "1.34.1"
	},
	pull: func(name string) error {
		return run("skopeo", "--insecure-policy", "copy", "docker://"+name, "dir:"+GinkgoT().TempDir())
	},
}

var dockerDaemon = puller{
	name: "Docker", runtime: spokev1.RuntimeDocker,
	start: func() string {
		startDocker()
		return versionOf("dockerd")
	},
	pull: func(name string) error { return run("docker", "pull", name) },
}

func startDocker(args ...string) *daemon {
	GinkgoHelper()
	d := start("dockerd", append(args, "--storage-driver=vfs", "--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false")...)
	Eventually(run).WithArguments("docker", "version").Should(Succeed())
	return d
}

func versionOf(program string) string {
	GinkgoHelper()
	out, err := exec.Command(program, "--version").Output()
	Expect(err).NotTo(HaveOccurred())
	return regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(string(out))
}
