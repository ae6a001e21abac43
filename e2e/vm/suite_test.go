//go:build vm && linux

// Package vm_test runs the agent and TuneD on Debian's kernel in a QEMU guest, beside a real GRUB and kubelet.
// The spoke and its API server run outside, in a network namespace that has no route out.
//
// The agent's pod is simulated: the guest's init starts the agent in its image, and the kubelet may see no pods.
package vm_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/real/sandbox"
	. "github.com/hubward/hubward/e2e/spec"
)

// hostAddress is where the guest finds the sandbox's loopback interface.
const hostAddress = "192.0.2.2"

func TestMain(m *testing.M) {
	sandbox.Enter()
	os.Exit(m.Run())
}

func TestVM(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(5 * time.Minute)
	SetDefaultEventuallyPollingInterval(time.Second)
	RunSpecs(t, "A real kernel")
}

var (
	cluster *lab.Cluster
	guest   *machine
	node    = &corev1.Node{ObjectMeta: Named("guest")}
)

const kubeletRights = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: kubelet, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kubelet}
rules:
  - apiGroups: ["", coordination.k8s.io, storage.k8s.io, node.k8s.io]
    resources: [nodes, nodes/status, services, events, leases, csinodes, csidrivers, runtimeclasses]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubelet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubelet}
subjects: [{kind: ServiceAccount, name: kubelet, namespace: default}]`

var _ = BeforeSuite(func(ctx SpecContext) {
	GinkgoT().Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	for program, name := range map[string]string{"qemu-system-x86_64": "qemu-system-x86", "mke2fs": "e2fsprogs"} {
		Expect(exec.LookPath(program)).Error().NotTo(HaveOccurred(), "install it: apt-get install %s", name)
	}
	root := os.Getenv("HUBWARD_VM_ROOT")
	Expect(root).To(BeADirectory(), "run make test-vm, which builds the guest's files")

	theLab, clusters := StartLab(ctx, "edge")
	cluster = clusters[0]
	kubelet := theLab.ControlPlaneBinary("kubelet")
	Expect(kubelet).To(BeAnExistingFile(), "put a kubelet beside kube-apiserver, as conda-forge's kubernetes-server does")
	Expect(cluster.InstallSpoke(ctx, nil)).To(Succeed())
	Expect(cluster.AddNodes(ctx, lab.Node{Name: node.Name, Wrapper: []string{"sh", "-c", "exec sleep infinity"}})).To(Succeed())
	Expect(cluster.Apply(ctx, kubeletRights)).To(Succeed())
	kubeletConfig, err := cluster.ServiceAccountKubeconfig(ctx, "default", "kubelet")
	Expect(err).NotTo(HaveOccurred())

	Expect(sandbox.Overlay(root)).To(Succeed())
	Expect(cluster.Shell(ctx, `cp -r e2e/vm/testdata/guest/. "$1"; cp "$2" "$1/usr/bin/"; cp "$3" "$1/agent/"`,
		root, kubelet, theLab.Binary("hubward-node"))).Error().NotTo(HaveOccurred())
	copyKubeconfig(kubeletConfig, filepath.Join(root, "etc/kubernetes/kubelet.conf"))
	copyKubeconfig(cluster.Kubeconfig, filepath.Join(root, "agent/kubeconfig"))

	guest = startMachine(ctx, root)
	awaitKubelet(ctx)
	// This Tuning stays throughout, and with it the NodeState.
	Expect(cluster.Apply(ctx, tuningManifest("resident", `{sysctls: {fs.inotify.max_user_watches: "524288"}}`))).To(Succeed())
	Eventually(ctx, tuning("resident")).Should(beReady())
}, NodeTimeout(20*time.Minute))

var _ = JustAfterEach(func(ctx SpecContext) {
	if CurrentSpecReport().Failed() {
		GinkgoWriter.Println(guest.try(ctx, "tail --lines 20 /var/log/agent.log /var/log/kubelet.log | cut -c -400"))
	}
}, NodeTimeout(time.Minute))

func copyKubeconfig(from, to string) {
	GinkgoHelper()
	config, err := clientcmd.LoadFromFile(from)
	Expect(err).NotTo(HaveOccurred())
	for _, server := range config.Clusters {
		server.Server, server.TLSServerName = strings.Replace(server.Server, "127.0.0.1", hostAddress, 1), "127.0.0.1"
	}
	Expect(clientcmd.WriteToFile(*config, to)).To(Succeed())
}

// awaitKubelet waits until the Node's status is that of the guest's present boot.
func awaitKubelet(ctx context.Context) {
	GinkgoHelper()
	bootID := guest.run(ctx, "cat /proc/sys/kernel/random/boot_id")
	Eventually(ctx, Fetch(cluster, node)).Should(Have("Status.NodeInfo.BootID", bootID), func() string {
		return guest.run(ctx, "tail --lines 20 /var/log/kubelet.log /var/log/containerd.log | cut -c -400")
	})
}
