// Package install_test installs Hubward as a user does, outside the checkout:
// from a release's files, and with go install.
package install_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

func TestInstall(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Install")
}

var (
	// source is the checkout, and home the folder in which the user works.
	source, home string

	// dist has the release's files, and version is theirs.
	dist, version string

	theLab    *lab.Lab
	hub, edge *lab.Cluster
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var err error
	source, err = filepath.Abs("../..")
	Expect(err).NotTo(HaveOccurred())
	home = GinkgoT().TempDir()

	// A release's own flags would compile every dependency again.
	if dist = os.Getenv("HUBWARD_DIST"); dist == "" {
		dist = filepath.Join(home, "dist")
		run(ctx, []string{
			"VERSION=v9.8.7-rc.1", "IMAGE_PREFIX=registry.example.com/team/", "DIST=" + dist, "PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH,
			"BUILD_FLAGS=", "CGO_ENABLED=" + run(ctx, nil, "go", "env", "CGO_ENABLED"),
		}, filepath.Join(source, "hack", "dist.sh"))
	}
	archives, err := filepath.Glob(filepath.Join(dist, "*_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz"))
	Expect(err).NotTo(HaveOccurred())
	Expect(archives).To(HaveLen(2))
	for _, archive := range archives {
		run(ctx, nil, "tar", "-xzf", archive)
	}
	version = strings.Split(filepath.Base(archives[0]), "_")[1]

	theLab, err = lab.New(ctx, lab.Options{Bin: home})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(theLab.Close)
	clusters, err := theLab.StartClusters(ctx, "hub", "edge")
	Expect(err).NotTo(HaveOccurred())
	hub, edge = clusters[0], clusters[1]
	for _, cluster := range clusters {
		Expect(cluster.AddNodes(ctx, lab.Node{Name: "node-a", Runtime: lab.Containerd})).To(Succeed())
	}
	values, err := hub.PrepareHub(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(hub.Install(ctx, packaged(lab.HubRelease), values.With(lab.Values{"replicas": 1}))).To(Succeed())
	Expect(hub.Hub().WaitReady(ctx)).To(Succeed())
})

// packaged returns a release with its chart from dist.
func packaged(release lab.Release) lab.Release {
	release.Chart = filepath.Join(dist, release.Name+"-"+strings.TrimPrefix(version, "v")+".tgz")
	return release
}

// run runs a program in home, and returns what it printed.
func run(ctx context.Context, env []string, program string, args ...string) string {
	GinkgoHelper()
	var errs strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = home, append(os.Environ(), env...), &errs
	out, err := cmd.Output()
	Expect(err).NotTo(HaveOccurred(), "%s: %s%s", cmd, out, &errs)
	return strings.TrimSpace(string(out))
}

// hubward runs a CLI whose current context is the hub.
func hubward(ctx context.Context, program, line string) string {
	GinkgoHelper()
	return run(ctx, []string{"KUBECONFIG=" + hub.Kubeconfig + ":" + edge.Kubeconfig, "KUBECACHEDIR=" + filepath.Join(home, "cache")}, program, strings.Fields(line)...)
}

// deliver places a policy on a cluster, and sees it arrive on the node.
func deliver(ctx context.Context, program string, cluster *lab.Cluster) {
	GinkgoHelper()
	Expect(hub.Apply(ctx, `
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: `+cluster.Name+`}
spec:
  placement: {clusterNames: [`+cluster.Name+`]}
  template: {sysctls: {fs.inotify.max_user_watches: "424242"}}`)).To(Succeed())
	hubward(ctx, program, "rollout status --timeout 3m tuningpolicy/"+cluster.Name)
	Expect(os.ReadFile(cluster.NodePath("node-a", "proc/sys/fs/inotify/max_user_watches"))).To(ContainSubstring("424242"))
}
