package lab_test

import (
	"os"
	"path/filepath"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/e2e/lab"
)

const agentWorkload = `
apiVersion: v1
kind: Namespace
metadata: {name: hubward-node}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: hubward-node, namespace: hubward-node}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: hubward-node, namespace: hubward-node}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      serviceAccountName: hubward-node
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: tolerated, operator: Exists}]
      containers:
        - name: agent
          image: hubward-node
          command: [/hubward-node]
          args: [--node-name=$(NODE_NAME), --host-root=/host, --literal=$$(NODE_NAME)]
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts: [{name: host, mountPath: /host}]
      volumes: [{name: host, hostPath: {path: /}}]
`

var _ = Describe("A DaemonSet", Ordered, func() {
	taint := func(key string) []corev1.Taint {
		return []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
	}

	BeforeAll(func(ctx SpecContext) {
		Expect(cluster.AddNodes(ctx,
			lab.Node{Name: "windows", Labels: map[string]string{corev1.LabelOSStable: "windows"}},
			lab.Node{Name: "repelling", Taints: taint("other")},
			lab.Node{Name: "plain", Taints: taint("tolerated")},
			lab.Node{Name: "wrapped", Runtime: lab.Docker, Wrapper: []string{"env", "WRAPPED=yes"}, Prepare: func(root string) error {
				return os.Remove(filepath.Join(root, "etc/docker/daemon.json"))
			}},
		)).To(Succeed())
		Expect(cluster.Apply(ctx, agentWorkload)).To(Succeed())
	})

	It("has a ready pod on each node that it selects and tolerates", func(ctx SpecContext) {
		status := "jsonpath={.status.desiredNumberScheduled} {.status.numberReady}"
		Eventually(cluster.Kubectl).WithArguments(ctx, "get", "daemonset", "hubward-node", "-n", lab.AgentNamespace, "-o", status).Should(Equal("2 2"))
		Eventually(cluster.Agent("plain").Log).Should(ContainSubstring("--node-name=plain --host-root=%s --literal=$(NODE_NAME)", cluster.NodePath("plain")))
	})

	It("keeps to a node's own preparation and wrapper", func() {
		Eventually(cluster.Agent("wrapped").Log).Should(ContainSubstring("WRAPPED=yes"))
		Expect(cluster.NodePath("wrapped", "etc/docker/daemon.json")).NotTo(BeAnExistingFile())
	})

	It("gives a pod a token that names its node", func(ctx SpecContext) {
		Expect(cluster.Kubectl(ctx, "--kubeconfig", podOf(cluster.Agent("plain")).Kubeconfig, "auth", "whoami")).
			To(MatchRegexp(`(?s)%s.*node-name +\[plain\]`, lab.AgentUser))
	})

	It("serves a Node that somebody else creates, until it is deleted", func(ctx SpecContext) {
		Expect(cluster.Apply(ctx,
			"apiVersion: v1\nkind: Node\nmetadata: {name: late}\nstatus: {nodeInfo: {containerRuntimeVersion: 'cri-o://1.34'}}")).To(Succeed())
		Expect(cluster.Agent("late").WaitReady(ctx)).To(Succeed())
		Expect(cluster.NodePath("late", "etc/containers/registries.conf")).To(BeARegularFile())
		Expect(os.ReadFile(cluster.NodePath("late", "proc/sys/vm/swappiness"))).To(BeEquivalentTo("60\n"))

		pod := podOf(cluster.Agent("late"))
		Expect(cluster.Kubectl(ctx, "delete", "node", "late")).Error().NotTo(HaveOccurred())
		Eventually(cluster.Kubectl).WithArguments(ctx, "get", "pods", "-n", lab.AgentNamespace).ShouldNot(ContainSubstring(pod.Name))
		Expect(syscall.Kill(pod.PID, 0)).To(MatchError(syscall.ESRCH))
	})

	It("replaces pods whose ServiceAccount was made again, and holds a stopped one down", func(ctx SpecContext) {
		agent := cluster.Agent("plain")
		before := podOf(agent)
		agent.Stop()
		Expect(cluster.Kubectl(ctx, "delete", "serviceaccount", "hubward-node", "-n", lab.AgentNamespace)).Error().NotTo(HaveOccurred())
		Expect(cluster.Apply(ctx, agentWorkload)).To(Succeed())

		Eventually(agent.Pod).ShouldNot(HaveField("Name", before.Name))
		Eventually(readiness).WithArguments(ctx, lab.AgentNamespace, podOf(agent).Name).Should(Equal("False"))
		Expect(agent.Start(ctx)).To(Succeed())
		Eventually(readiness).WithArguments(ctx, lab.AgentNamespace, podOf(agent).Name).Should(Equal("True"))
	})

	It("goes with its namespace", func(ctx SpecContext) {
		pod := podOf(cluster.Agent("plain"))
		Expect(cluster.Kubectl(ctx, "delete", "namespace", lab.AgentNamespace, "--timeout=1m")).Error().NotTo(HaveOccurred())
		Expect(syscall.Kill(pod.PID, 0)).To(MatchError(syscall.ESRCH))
		Expect(cluster.Kubectl(ctx, "get", "daemonsets,serviceaccounts,pods", "-n", lab.AgentNamespace)).To(BeEmpty())
	})
})
