package fleet_test

import (
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// otherRegistry returns a policy for eu that needs no Secret.
func otherRegistry(name, registry string) *hubv1.RegistryPolicy {
	policy := mirrorPolicy(name, "eu")
	policy.Spec.Template.Registries[0].Name = registry
	return policy
}

var _ = Describe("A spoke", func() {
	var (
		policy *hubv1.RegistryPolicy
		report = &hubv1.SpokeReport{ObjectMeta: Named("eu")}
	)
	BeforeEach(func(ctx SpecContext) {
		login := Create(ctx, hub, sharedLogin("outage-login", "s3cret"))
		policy = place(ctx, withLogin(mirrorPolicy("outage", "eu"), login.Name))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
	})

	It("repairs drift and configures a new node with the hub killed, also after its own restart", func(ctx SpecContext) {
		config := Get(ctx, eu, configOf(policy))
		stop(hub.Hub())

		Edit(ctx, eu, config, func(c *spokev1.RegistryConfig) { c.Spec = mirrorSpec("rogue") })
		Eventually(ctx, Fetch(eu, config)).Should(Have("Spec", config.Spec))

		By("losing the object and its Secret while the spoke is down")
		stop(eu.Spoke())
		Remove(ctx, eu, loginCopy(config))
		Remove(ctx, eu, config)
		Expect(eu.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, config)).Should(And(Have("Spec", config.Spec), beReady()))

		addNode(ctx, eu, lab.Node{Name: "latecomer"})
		Eventually(nodeFile(eu, "latecomer", hostsFile)).Should(And(ContainSubstring("mirror.example.com"), ContainSubstring(basicAuth("s3cret"))))
	})

	It("creates a new object before it stores its record, and still repairs it with neither hub nor memory", func(ctx SpecContext) {
		Eventually(ctx, Fetch(hub, place(ctx, otherRegistry("first", "quay.io")))).Should(beReady())
		since := time.Now()
		second := place(ctx, otherRegistry("second", "ghcr.io"))
		Eventually(ctx, Fetch(hub, second)).Should(beReady())
		Eventually(func() (lab.Writes, error) {
			writes, err := eu.WritesSince(since, lab.SpokeUser)
			return slices.DeleteFunc(writes, func(w lab.Write) bool {
				return w.Code != http.StatusCreated || (w.Resource != "registryconfigs" && !strings.HasPrefix(w.Name, "records-"))
			}), err
		}).Should(HaveExactElements(HaveField("Resource", "registryconfigs"), HaveField("Name", HavePrefix("records-"))))

		config := Get(ctx, eu, configOf(second))
		stop(hub.Hub())
		stop(eu.Spoke())
		Remove(ctx, eu, config)
		Expect(eu.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, config)).Should(And(Have("Spec", config.Spec), beReady()))
	})

	DescribeTable("has nothing written or sent to it after a restart of", func(ctx SpecContext, workload func() lab.Workload) {
		// The hub may keep new counts back for two seconds, such as those after the last spec's node has left.
		awaitQuiet(3 * time.Second)
		stream, since := Get(ctx, hub, report).Stream.ID, time.Now()
		Expect(workload().Restart(ctx)).To(Succeed())
		Eventually(ctx, Fetch(hub, report)).Should(Have("Stream.ID", Not(Equal(stream))))
		awaitQuiet(2 * time.Second)

		Expect(Get(ctx, hub, policy)).To(beReady())
		Expect(hub.WritesSince(since, lab.HubUser)).NotTo(ContainElement(HaveField("Resource", "registrypolicies/status")))
		writes, err := writesSince(since, eu, lab.SpokeUser, lab.AgentUser)
		Expect(err).NotTo(HaveOccurred())
		if workload().String() == hub.Hub().String() {
			Expect(writes).To(BeEmpty())
			Expect(hub.Hub().Metrics(ctx)).NotTo(ContainElement(HaveField("Metric", ContainElement(BeEquivalentTo("hubward_gateway_instructions_total")))))
			return
		}
		// A new process learns what the API server makes of the DaemonSet by sending it.
		Expect(writes.Except("daemonsets")).To(BeEmpty())
	},
		Entry("the hub", func() lab.Workload { return hub.Hub() }),
		Entry("itself", func() lab.Workload { return eu.Spoke() }),
	)

	It("that went down with its gateway is not left Connected", func(ctx SpecContext) {
		stop(hub.Hub())
		stop(us.Spoke())
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		spoke := &hubv1.Spoke{ObjectMeta: Named("us")}
		Eventually(ctx, Fetch(hub, spoke)).Should(haveCondition("Connected", metav1.ConditionFalse, "GatewayLost"))
		Expect(us.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(hub, spoke)).Should(beConnected)
	})

	It("goes on repairing what it has when its cluster refuses a new version", func(ctx SpecContext) {
		admission := `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: few-retries}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [spoke.hubward.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [registryconfigs]}]
  validations: [{expression: object.spec.retries < 9, message: too many retries}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: few-retries}
spec: {policyName: few-retries, validationActions: [Deny]}`
		Expect(eu.Apply(ctx, admission)).To(Succeed())
		lift := kubectl(eu, "delete", "--ignore-not-found", "validatingadmissionpolicy,validatingadmissionpolicybinding", "few-retries")
		DeferCleanup(lift)
		Eventually(ctx, dryRun).WithArguments(eu, manifest("spoke", "RegistryConfig", "{retries: 9, registries: [{name: a}]}")).ShouldNot(Succeed())

		config := Get(ctx, eu, configOf(policy))
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) {
			p.Spec.Template = mirrorSpec("second")
			p.Spec.Template.Retries = new(int32(9))
		})

		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ClustersFailed", "too many retries"))
		Expect(eu.Client.Delete(ctx, config)).To(Succeed())
		Eventually(ctx, Fetch(eu, config)).Should(And(Have("UID", Not(Equal(config.UID))), Have("Spec", config.Spec), beReady()))

		Expect(lift(ctx)).Error().NotTo(HaveOccurred())
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
	})

	It("gets its SpokeReport back when that is deleted", func(ctx SpecContext) {
		old := Get(ctx, hub, report)
		Expect(hub.Client.Delete(ctx, old)).To(Succeed())
		Eventually(ctx, Fetch(hub, report)).Should(And(Have("UID", Not(Equal(old.UID))), Have("Packed", old.Packed)))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
	})
})
