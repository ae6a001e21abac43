package fleet_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// placeTuning makes a policy for the cluster eu. When the spec ends, it waits
// for its withdrawal.
func placeTuning(ctx context.Context, name string, spec spokev1.TuningSpec) *hubv1.TuningPolicy {
	GinkgoHelper()
	policy := &hubv1.TuningPolicy{ObjectMeta: Named(name), Spec: hubv1.TuningPolicySpec{Template: spec}}
	policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}
	DeferCleanup(func(ctx context.Context) { Eventually(ctx, Fetch(eu, tuningOf(policy))).Should(BeNil()) })
	return Create(ctx, hub, policy)
}

// placeTuningExample places the template of a policy in examples/.
func placeTuningExample(ctx context.Context, file string) *hubv1.TuningPolicy {
	GinkgoHelper()
	var example hubv1.TuningPolicy
	data, err := os.ReadFile(filepath.Join(theLab.Source, "examples", file))
	Expect(err).NotTo(HaveOccurred())
	Expect(yaml.UnmarshalStrict(data, &example)).To(Succeed())
	Expect(hub.Client.Create(ctx, example.DeepCopy(), client.DryRunAll)).To(Succeed())
	return placeTuning(ctx, example.Name, example.Spec.Template)
}

func tuningOf(policy *hubv1.TuningPolicy) *spokev1.Tuning {
	return &spokev1.Tuning{ObjectMeta: Named(policy.Name)}
}

func sysctlSpec(sysctls map[string]spokev1.SysctlValue) spokev1.TuningSpec {
	return spokev1.TuningSpec{Sysctls: sysctls}
}

// profileSpec defines a profile, and recommends it with each of the priorities.
func profileSpec(name spokev1.ProfileName, data string, priorities ...int64) spokev1.TuningSpec {
	spec := spokev1.TuningSpec{Profiles: []spokev1.Profile{{Name: name, Data: data}}}
	spec.Retries = new(int32(0))
	for _, priority := range priorities {
		spec.Recommend = append(spec.Recommend, spokev1.Recommend{Profile: name, Priority: priority})
	}
	return spec
}

func editProfile(ctx context.Context, policy *hubv1.TuningPolicy, data string) {
	GinkgoHelper()
	Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Template.Profiles[0].Data = data })
}

func sysctlFile(key string) string { return "proc/sys/" + strings.ReplaceAll(key, ".", "/") }

// sysctl returns a function that reads a sysctl of a node of the cluster eu.
func sysctl(node, key string) func() string {
	return func() string { return strings.TrimSpace(nodeFile(eu, node, sysctlFile(key))()) }
}

// sysctlsWritten returns those keys of node-a that action writes, whether or
// not their values change.
func sysctlsWritten(action func(), keys ...string) (written []string) {
	GinkgoHelper()
	long := time.Unix(1, 0)
	for _, key := range keys {
		Expect(os.Chtimes(eu.NodePath("node-a", sysctlFile(key)), long, long)).To(Succeed())
	}
	action()
	for _, key := range keys {
		if info, err := os.Stat(eu.NodePath("node-a", sysctlFile(key))); err != nil || !info.ModTime().Equal(long) {
			written = append(written, key)
		}
	}
	return written
}

var _ = Describe("A TuningPolicy", Ordered, ContinueOnFailure, func() {
	const (
		swappiness = "vm.swappiness"
		mapCount   = "vm.max_map_count"
		watches    = "fs.inotify.max_user_watches"
		twoValues  = "[sysctl]\nvm.swappiness=10\nvm.max_map_count=>262144\n"
	)
	var (
		nodeState = &spokev1.NodeState{ObjectMeta: Named("node-a")}
		describe  func(context.Context) (string, error)
	)

	// This policy stays throughout, and with it the agents.
	BeforeAll(func(ctx SpecContext) {
		describe = kubectl(eu, "describe", "nodestate", "node-a")
		DeferCleanup(func(ctx context.Context) { Eventually(ctx, sysctl("node-a", watches)).Should(Equal("8192")) })
		Eventually(ctx, Fetch(hub, placeTuningExample(ctx, "tuning-sysctls.yaml"))).Should(beReady())
	})

	// After each spec's own clean-up, the originals are back.
	BeforeEach(func() {
		DeferCleanup(func(ctx context.Context) {
			for _, node := range lab.StandardNodes() {
				Eventually(ctx, sysctl(node.Name, swappiness)).Should(Equal("60"))
				Eventually(ctx, sysctl(node.Name, mapCount)).Should(Equal("65530"))
			}
		})
	})

	It("gives a profile to the node of a pod, says why, and writes nothing as other pods come and go", func(ctx SpecContext) {
		const hugepages = "sys/kernel/mm/transparent_hugepage/enabled"
		original := nodeFile(eu, "node-a", hugepages)()
		DeferCleanup(os.WriteFile, eu.NodePath("node-a", hugepages), []byte(original), os.FileMode(0o644))
		runPod := func(name, node string) *corev1.Pod {
			pod := &corev1.Pod{ObjectMeta: In("default", name), Spec: corev1.PodSpec{
				NodeName: node, TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{{Name: "search", Image: "example.com/search"}},
			}}
			pod.Labels = map[string]string{"app": "elasticsearch"}
			return Create(ctx, eu, pod)
		}
		policy := placeTuningExample(ctx, "tuning-profile.yaml")
		Eventually(ctx, Fetch(eu, tuningOf(policy))).Should(haveCondition("Ready", metav1.ConditionTrue, "NoNodeSelected"))
		Eventually(ctx, hub.Hubward).WithArguments("status").Should(MatchRegexp(`tuningpolicy/search-nodes +True +1/1 +0/0 +ClustersReady,NoNodeSelected`))

		first := runPod("search-1", "node-a")
		Eventually(ctx, Fetch(eu, tuningOf(policy))).Should(haveCondition("Ready", metav1.ConditionTrue, "NodesReady"))
		Expect([]string{sysctl("node-a", mapCount)(), sysctl("node-b", mapCount)()}).To(Equal([]string{"262144", "65530"}))
		Expect(nodeFile(eu, "node-a", hugepages)()).To(Equal("never\n"))
		Expect(eu.Kubectl(ctx, "get", "nodestates")).To(And(MatchRegexp(`node-a +containerd +search +True`), MatchRegexp(`node-b +cri-o +True`)))
		Expect(describe(ctx)).To(ContainSubstring("recommend[0] of Tuning search-nodes, with priority 20, matches a pod with label app=elasticsearch"))

		version := Get(ctx, eu, nodeState).ResourceVersion
		second := runPod("search-2", "node-a")
		Remove(ctx, eu, first)
		runPod("search-3", "node-b")
		Eventually(sysctl("node-b", mapCount)).Should(Equal("262144"))
		Expect(Get(ctx, eu, nodeState).ResourceVersion).To(Equal(version))

		Remove(ctx, eu, second)
		Eventually(nodeFile(eu, "node-a", hugepages)).Should(Equal("always\n"))
	})

	It("is neither rolled back nor applied again when the agent restarts", func(ctx SpecContext) {
		policy := placeTuning(ctx, "steady", profileSpec("steady", twoValues, 20))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(sysctlsWritten(func() {
			Expect(eu.Agent("node-a").Restart(ctx)).To(Succeed())
			// The new agent shows that it is at work by setting this back.
			Expect(os.WriteFile(eu.NodePath("node-a", sysctlFile(watches)), []byte("1"), 0o644)).To(Succeed())
			Eventually(sysctl("node-a", watches)).Should(Equal("524288"))
		}, swappiness, mapCount)).To(BeEmpty())
	})

	It("writes only the value that changes", func(ctx SpecContext) {
		policy := placeTuning(ctx, "edited", profileSpec("edited", twoValues, 20))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(sysctlsWritten(func() {
			editProfile(ctx, policy, strings.Replace(twoValues, "=10", "=11", 1))
			Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		}, swappiness, mapCount, watches)).To(ConsistOf(swappiness))
		Expect(sysctl("node-a", swappiness)()).To(Equal("11"))
	})

	It("follows an included profile, whose own policy sees what its edit does", func(ctx SpecContext) {
		base := placeTuning(ctx, "base", profileSpec("base", "[sysctl]\nvm.swappiness=1"))
		spec := profileSpec("derived", "[main]\ninclude=base", 20)
		spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: "node-a"}}
		Eventually(ctx, Fetch(hub, placeTuning(ctx, "derived", spec))).Should(beReady())
		other := &spokev1.NodeState{ObjectMeta: Named("node-b")}
		generation := Get(ctx, eu, other).Generation

		editProfile(ctx, base, "[sysctl]\nvm.swappiness=2")
		Eventually(sysctl("node-a", swappiness)).Should(Equal("2"))
		Expect(Get(ctx, eu, other).Generation).To(Equal(generation))

		editProfile(ctx, base, "[sysctl]\nvm.swapiness=3")
		Eventually(ctx, Fetch(hub, base)).Should(Have("Status.Problems", ConsistOf(HaveField("Reason", "KeyNotFound"))))
	})

	It("says so, as does the other, when two define one profile differently, and nodes keep what they have", func(ctx SpecContext) {
		first := placeTuning(ctx, "second-by-name", profileSpec("shared", "[sysctl]\nvm.swappiness=1", 20))
		Eventually(ctx, Fetch(hub, first)).Should(beReady())
		rival := placeTuning(ctx, "rival", profileSpec("shared", "[sysctl]\nvm.swappiness=2", 10))
		for _, policy := range []*hubv1.TuningPolicy{first, rival} {
			Eventually(ctx, Fetch(eu, tuningOf(policy))).Should(beUnready("ProfileConflict", "rival and second-by-name", "shared"))
			Eventually(ctx, Fetch(hub, policy)).Should(Have("Status.Problems", ContainElement(HaveField("Reason", "ProfileConflict"))))
		}
		Consistently(sysctl("node-a", swappiness)).Should(Equal("1"))

		Remove(ctx, hub, first)
		Eventually(ctx, Fetch(hub, rival)).Should(beReady())
		Expect(sysctl("node-a", swappiness)()).To(Equal("2"))
	})

	It("fails a node that cannot use a profile and names the cause, keeps its tuning, and heals when fixed", func(ctx SpecContext) {
		policy := placeTuning(ctx, "faulty", profileSpec("faulty", twoValues, 20))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		for _, fault := range []struct{ data, reason, message string }{
			{"[main]\ninclude=absent", "ProfileNotFound", `"absent"`},
			{"[main]\ninclude=faulty", "CircularInclude", "faulty > faulty"},
			{"vm.absent=1", "KeyNotFound", "vm.absent"},
			{"[disk]\nreadahead=4096", "TuneDUnavailable", "[disk]"},
		} {
			editProfile(ctx, policy, "[sysctl]\nvm.swappiness=1\n"+fault.data)
			Eventually(ctx, Fetch(eu, tuningOf(policy))).Should(haveProblem("node-a", spokev1.StateFailed, fault.reason, fault.message))
			Expect(eu.Kubectl(ctx, "get", "nodestate", "node-a")).To(And(ContainSubstring("False"), ContainSubstring(fault.message)))
			Expect(sysctl("node-a", swappiness)()).To(Equal("10"))
		}
		editProfile(ctx, policy, "[sysctl]\nvm.swappiness=1")
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(sysctl("node-a", swappiness)()).To(Equal("1"))
	})

	It("names the host's sysctl.d file that sets the same key, and the value that holds", func(ctx SpecContext) {
		file := eu.NodePath("node-a", "etc/sysctl.d/90-local.conf")
		Expect(os.WriteFile(file, []byte("fs.inotify.max_user_watches = 100\n"), 0o644)).To(Succeed())
		DeferCleanup(os.Remove, file)
		Eventually(ctx, describe).Should(ContainSubstring("/etc/sysctl.d/90-local.conf sets fs.inotify.max_user_watches to 100, but this Tuning's 524288 holds"))
		Expect(Get(ctx, eu, nodeState)).To(beReady())
	})

	It("sets back a value that is changed by hand, with an event", func(ctx SpecContext) {
		Expect(os.WriteFile(eu.NodePath("node-a", sysctlFile(watches)), []byte("77\n"), 0o644)).To(Succeed())
		Eventually(sysctl("node-a", watches)).Should(Equal("524288"))
		Eventually(ctx, describe).Should(MatchRegexp(`(?s)Events:.*fs.inotify.max_user_watches was changed to "77"`))
	})

	It("may run commands only where the cluster's owner has allowed it in the chart", func(ctx SpecContext) {
		policy := placeTuning(ctx, "commands", profileSpec("commands", "[script]\nscript=/host/tune.sh", 20))
		for _, data := range []string{"[script]\nscript=/host/tune.sh", "[sysctl]\nvm.swappiness=${f:exec:id:-u}", "[sysctl]\nkernel.core_pattern=|/bin/collect"} {
			editProfile(ctx, policy, data)
			Eventually(ctx, Fetch(eu, tuningOf(policy))).Should(And(
				Have("Spec.Profiles", ConsistOf(HaveField("Data", data))), beUnready("NodesFailed"),
				haveProblem("node-a", spokev1.StateFailed, "CommandsNotAllowed", "nodeAgent.allowProfileCommands"),
			))
		}
		Expect(sysctl("node-a", "kernel.core_pattern")()).To(Equal("core"))

		DeferCleanup(func(ctx context.Context) {
			Expect(eu.InstallSpoke(ctx, lab.Values{"nodeAgent.allowProfileCommands": false})).To(Succeed())
			for _, node := range lab.StandardNodes() {
				Eventually(ctx, sysctl(node.Name, "kernel.core_pattern")).Should(Equal("core"))
			}
			Expect(hub.WaitConnected(ctx, eu.Name)).To(Succeed())
		})
		Expect(eu.InstallSpoke(ctx, lab.Values{"nodeAgent.allowProfileCommands": true})).To(Succeed())
		Eventually(ctx, Fetch(eu, tuningOf(policy))).Should(beReady())
		Expect(sysctl("node-a", "kernel.core_pattern")()).To(Equal("|/bin/collect"))
	})

	It("counts the nodes on which its profile loses, and names the winner", func(ctx SpecContext) {
		loser := placeTuning(ctx, "everywhere", profileSpec("plain", "[sysctl]\nvm.swappiness=1", 30))
		spec := profileSpec("special", "[sysctl]\nvm.swappiness=2", 20)
		spec.Recommend[0].Match = []spokev1.Match{{LabelMatch: spokev1.LabelMatch{Label: corev1.LabelHostname, Value: new("node-b")}}}
		Eventually(ctx, Fetch(hub, placeTuning(ctx, "one-node", spec))).Should(beReady())
		Eventually(ctx, Fetch(eu, tuningOf(loser))).Should(And(
			beReady(), Have("Status.Outranked", []spokev1.Outranked{{Tuning: "one-node", Profile: "special", Nodes: 1}}),
		))
		Expect([]string{sysctl("node-a", swappiness)(), sysctl("node-b", swappiness)()}).To(Equal([]string{"1", "2"}))
		Eventually(ctx, Fetch(hub, loser)).Should(haveCondition("Ready", metav1.ConditionTrue, "ClustersReady", "another Tuning's profile wins on 1 of 3 nodes"))

		Edit(ctx, hub, &hubv1.TuningPolicy{ObjectMeta: Named("one-node")}, func(p *hubv1.TuningPolicy) { p.Spec.Template.Recommend[0].Match = nil })
		Eventually(ctx, Fetch(eu, tuningOf(loser))).Should(haveCondition("Ready", metav1.ConditionTrue, "Outranked"))
		Eventually(ctx, hub.Hubward).WithArguments("status").Should(MatchRegexp(`tuningpolicy/everywhere +True +1/1 +0/3 +ClustersReady,Outranked`))
	})

	It("loses only the contested sysctl, and is served on when the other is deleted", func(ctx SpecContext) {
		winner := placeTuning(ctx, "a-winner", sysctlSpec(map[string]spokev1.SysctlValue{swappiness: "1"}))
		Eventually(ctx, Fetch(hub, winner)).Should(beReady())
		loser := placeTuning(ctx, "b-loser", sysctlSpec(map[string]spokev1.SysctlValue{"vm/swappiness": "2", mapCount: "99999"}))
		Eventually(ctx, Fetch(eu, tuningOf(loser))).Should(haveProblem("node-a", spokev1.StateFailed, "Conflict", "a-winner"))
		Eventually(sysctl("node-a", mapCount)).Should(Equal("99999"))
		Expect(sysctl("node-a", swappiness)()).To(Equal("1"))

		Expect(sysctlsWritten(func() {
			Remove(ctx, hub, winner)
			Eventually(ctx, Fetch(hub, loser)).Should(beReady())
		}, swappiness, mapCount, watches)).To(ConsistOf(swappiness))
		Expect(sysctl("node-a", swappiness)()).To(Equal("2"))
	})
})
