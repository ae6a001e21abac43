package upgrade_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// fleet is a hub with two replicas, and two spokes with a node of each runtime.
type fleet struct {
	name string

	// canary also buys capacity, and has the workloads that get advice.
	hub, canary, provider *lab.Cluster

	// running says which version each hub, spoke and agent should be.
	running map[lab.Workload]version

	// originals are the nodes' files as they were before Hubward came.
	originals facts

	// purchase is the canary's, and boughtKubeconfig a copy of its first kubeconfig.
	purchase         spokev1.Purchase
	boughtKubeconfig string

	// backup is a folder that the release's script has written.
	backup string

	// probes counts the values that the probes have had.
	probes int
}

func (f *fleet) spokes() []*lab.Cluster { return []*lab.Cluster{f.canary, f.provider} }

// installRelease starts a fleet that lasts as long as the caller's container.
func installRelease(ctx context.Context, name string) *fleet {
	clusters, err := theLab.StartClusters(ctx, name+"-hub", name+"-canary", name+"-provider")
	Expect(err).NotTo(HaveOccurred())
	f := &fleet{name: name, hub: clusters[0], canary: clusters[1], provider: clusters[2], running: map[lab.Workload]version{}}
	DeferCleanup(func() {
		for _, cluster := range append(f.spokes(), f.hub) {
			cluster.Destroy()
		}
	})
	for _, spoke := range f.spokes() {
		for _, node := range lab.StandardNodes() {
			node.Prepare = addOwnersFiles
			Expect(spoke.AddNodes(ctx, node)).To(Succeed())
			f.running[spoke.Agent(node.Name)] = release
		}
		f.running[spoke.Spoke()] = release
	}
	f.originals = f.nodeFiles(contentOf)

	values, err := f.hub.PrepareHub(ctx)
	Expect(err).NotTo(HaveOccurred())
	f.installHub(ctx, release, values)

	canary := f.createToken(ctx, f.canary, "tier=canary").With(lab.Values{"prometheus.address": "http://" + prometheus, "recommendations.allowAdoption": true})
	provider := f.createToken(ctx, f.provider, "tier=main").With(lab.Values{"discovery.apiAddress": f.provider.Config.Host})
	var installs errgroup.Group
	installs.Go(func() error { return f.canary.Install(ctx, release.chart(lab.SpokeRelease), canary) })
	installs.Go(func() error { return f.provider.Install(ctx, release.chart(lab.SpokeRelease), provider) })
	Expect(installs.Wait()).To(Succeed())
	for _, spoke := range f.spokes() {
		Expect(f.hub.WaitConnected(ctx, spoke.Name)).To(Succeed())
	}
	return f
}

// addOwnersFiles gives a node files that the policies will replace or edit.
func addOwnersFiles(root string) error {
	for name, content := range map[string]string{
		"etc/containerd/certs.d/docker.io/hosts.toml": "# The owner's.\n[host.\"https://owner.example.com\"]\n",
		"etc/containerd/certs.d/quay.io/hosts.toml":   "# The owner's.\nserver = \"https://quay.io\"\n",
		"root/.config/containers/auth.json":           `{"auths": {"owner.example.com": {"auth": "b3duZXI6b3duZXI="}}}`,
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o640); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) createToken(ctx context.Context, spoke *lab.Cluster, label string) lab.Values {
	GinkgoHelper()
	var token lab.Token
	Expect(json.Unmarshal([]byte(hubward(ctx, release, f.hub, "token", "create", spoke.Name, "--label", label, "-o", "json")), &token)).To(Succeed())
	return token.Values()
}

// installHub installs or upgrades the hub's chart, and waits for its pods.
func (f *fleet) installHub(ctx context.Context, v version, values lab.Values) {
	GinkgoHelper()
	Expect(f.hub.Install(ctx, v.chart(lab.HubRelease), values)).To(Succeed())
	Expect(f.hub.Hub().WaitReady(ctx)).To(Succeed())
	f.running[f.hub.Hub().Replica(0)], f.running[f.hub.Hub().Replica(1)] = v, v
}

// upgradeSpoke upgrades a spoke's chart, and keeps the spoke from replacing its
// agents. A real cluster replaces a tenth of them at a time, so old agents run
// under a new spoke for much longer than they would in the lab.
func (f *fleet) upgradeSpoke(ctx context.Context, spoke *lab.Cluster) {
	GinkgoHelper()
	Edit(ctx, spoke, agentDaemonSet(), func(d *appsv1.DaemonSet) {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, spokev1.ManagedAnnotation, "false")
	})
	Expect(spoke.InstallSpoke(ctx, nil)).To(Succeed())
	f.running[spoke.Spoke()] = workingTree
}

// upgradeAgents lets the spokes replace their agents.
func (f *fleet) upgradeAgents(ctx context.Context) {
	GinkgoHelper()
	for _, spoke := range f.spokes() {
		Edit(ctx, spoke, agentDaemonSet(), func(d *appsv1.DaemonSet) { delete(d.Annotations, spokev1.ManagedAnnotation) })
		for _, node := range lab.StandardNodes() {
			f.running[spoke.Agent(node.Name)] = workingTree
		}
	}
}

func agentDaemonSet() *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: In(lab.AgentNamespace, "hubward-node")}
}

// restoreHub destroys the hub, and restores the release's backup on an empty
// cluster, with the working tree's script and chart.
func (f *fleet) restoreHub(ctx context.Context) {
	GinkgoHelper()
	lost := f.hub
	lost.Destroy()
	spare, err := theLab.StartCluster(ctx, f.name+"-restored")
	Expect(err).NotTo(HaveOccurred())
	delete(f.running, lost.Hub().Replica(0))
	delete(f.running, lost.Hub().Replica(1))
	Expect(spare.Succeed(ctx, lost)).To(Succeed())
	f.hub = spare
	Expect(f.hub.Shell(ctx, `"$@"`, workingTree.script("restore.sh"), f.backup)).Error().NotTo(HaveOccurred())
	f.installHub(ctx, workingTree, nil)
}

// checkPrograms asks the kernel which file each process runs.
func (f *fleet) checkPrograms() error {
	for workload, v := range f.running {
		pod, err := workload.Pod()
		if err != nil {
			return err
		}
		program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pod.PID))
		if err != nil {
			return fmt.Errorf("%s does not run: %w", workload, err)
		}
		bin, err := filepath.EvalSymlinks(v.bin)
		if err != nil {
			return err
		}
		if filepath.Dir(program) != bin {
			return fmt.Errorf("%s runs %s, and should run a program of %s", workload, program, bin)
		}
	}
	return nil
}

// hubward runs one version's CLI, which must succeed.
func hubward(ctx context.Context, v version, cluster *lab.Cluster, args ...string) string {
	GinkgoHelper()
	printed, err := cluster.Shell(ctx, `"$@"`, append([]string{v.program("hubward")}, args...)...)
	Expect(err).NotTo(HaveOccurred(), printed)
	return printed
}

// versionOf returns what one version's programs call themselves.
func versionOf(ctx context.Context, v version, cluster *lab.Cluster) string {
	GinkgoHelper()
	words := strings.Fields(hubward(ctx, v, cluster, "--version"))
	return words[len(words)-1]
}

// kubectl must succeed.
func kubectl(ctx context.Context, cluster *lab.Cluster, args ...string) string {
	GinkgoHelper()
	printed, err := cluster.Kubectl(ctx, args...)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

func boughtSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: In("default", "burst-kubeconfig")}
}
