package fleet_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func haveReplicas(n int32) types.GomegaMatcher { return Have("Spec.Replicas", HaveValue(Equal(n))) }

func lackCondition(name string) types.GomegaMatcher {
	return Satisfy(func(f *spokev1.Function) bool { return meta.FindStatusCondition(f.Status.Conditions, name) == nil })
}

func haveEvent(reason, message string) types.GomegaMatcher {
	return ContainElement(And(HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
}

var _ = Describe("A Function", func() {
	var (
		namespace string
		config    *corev1.ConfigMap
		f         *spokev1.Function
		parts     functionParts
	)
	BeforeEach(func(ctx SpecContext) {
		namespace = functionNamespace(ctx, solo)
		config = Create(ctx, solo, pulsarConfig(namespace))
		f = &spokev1.Function{ObjectMeta: In(namespace, "enrich")}
		parts = partsOf(f)
	})
	apply := func(ctx context.Context, more string) {
		GinkgoHelper()
		f.Spec = functionSpec(more)
		Create(ctx, solo, f)
	}
	change := func(ctx context.Context, more string) {
		GinkgoHelper()
		Edit(ctx, solo, f, func(f *spokev1.Function) { f.Spec = functionSpec(more) })
		Eventually(ctx, Fetch(solo, f)).Should(haveCondition(spokev1.StatefulSetReady, metav1.ConditionFalse, ""))
	}
	templateOf := func(ctx context.Context) corev1.PodTemplateSpec { return appear(ctx, solo, parts.set).Spec.Template }

	It("gets a StatefulSet and a Service, is Ready only once its pods are, and takes both with it", func(ctx SpecContext) {
		apply(ctx, "replicas: 2")
		service := appear(ctx, solo, parts.service)
		Expect(service.Spec.ClusterIP).To(Equal("None"))
		Expect(service.Spec.Ports).To(ConsistOf(HaveField("Port", int32(9093)), HaveField("Port", int32(9094))))
		Expect(templateOf(ctx).Labels).To(HaveKeyWithValue(spokev1.FunctionLabel, service.Spec.Selector[spokev1.FunctionLabel]))
		Expect(metav1.IsControlledBy(service, f)).To(BeTrue())

		rollOut(ctx, solo, parts.set, 0)
		Eventually(ctx, Fetch(solo, f)).Should(And(beUnready("Progressing", "0 of 2 replicas ready"), Have("Status.Replicas", int32(2))))
		rollOut(ctx, solo, parts.set, 2)
		Eventually(ctx, Fetch(solo, f)).Should(And(
			beReady(), Have("Status.ReadyReplicas", int32(2)), Have("Status.ObservedGeneration", int64(1)), lackCondition(spokev1.HPAReady),
			haveCondition(spokev1.StatefulSetReady, metav1.ConditionTrue, ""), haveCondition(spokev1.ServiceReady, metav1.ConditionTrue, ""),
		))

		change(ctx, "replicas: 2, funcConfig: {answer: 42}")
		Expect(templateOf(ctx).Spec.Containers[0].Command).To(ContainElement(ContainSubstring(`{\"answer\":42}`)))
		Expect(Get(ctx, solo, f)).To(beUnready("Progressing"))

		Remove(ctx, solo, f)
		Expect(Fetch(solo, parts.set)(ctx)).To(BeNil())
		Expect(Fetch(solo, parts.service)(ctx)).To(BeNil())
		Expect(Fetch(solo, parts.job)(ctx)).To(BeNil())
	})

	It("repairs drift in each part, additions and lost labels included, and writes nothing after a restart", func(ctx SpecContext) {
		apply(ctx, "maxReplicas: 3")
		set, service, hpa := appear(ctx, solo, parts.set), appear(ctx, solo, parts.service), appear(ctx, solo, parts.hpa)

		Edit(ctx, solo, set, func(s *appsv1.StatefulSet) {
			s.Labels = nil
			s.Spec.Template.Spec.Containers = append(s.Spec.Template.Spec.Containers, corev1.Container{Name: "stowaway", Image: "other"})
		})

		Edit(ctx, solo, service, func(s *corev1.Service) {
			s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "ssh", Port: 22})
		})

		Edit(ctx, solo, hpa, func(h *autoscalingv2.HorizontalPodAutoscaler) { h.Spec.MaxReplicas = 99 })
		Eventually(ctx, Fetch(solo, set)).Should(And(Have("Spec", set.Spec), Have("Labels", set.Labels)))
		Eventually(ctx, Fetch(solo, service)).Should(Have("Spec", service.Spec))
		Eventually(ctx, Fetch(solo, hpa)).Should(Have("Spec", hpa.Spec))

		for _, part := range []client.Object{set, service, hpa} {
			Expect(solo.Client.Delete(ctx, part)).To(Succeed())
			Eventually(ctx, Fetch(solo, part)).Should(Have("ObjectMeta.UID", Not(Equal(part.GetUID()))))
		}

		rollOut(ctx, solo, set, 1)
		Eventually(ctx, Fetch(solo, f)).Should(beReady())
		solo.Spoke().Stop()
		mark := time.Now()
		Expect(solo.Spoke().Start(ctx)).To(Succeed())
		rollOut(ctx, solo, set, 0)
		Eventually(ctx, Fetch(solo, f)).Should(beUnready("Progressing"))
		writes, err := solo.WritesSince(mark, lab.SpokeUser)
		Expect(err).NotTo(HaveOccurred())
		Expect(writes.Except("functions/status")).NotTo(ContainElement(HaveField("Namespace", namespace)))
	})

	It("scales with kubectl and lets an HPA scale, with no pod restarted", func(ctx SpecContext) {
		apply(ctx, "")
		template := templateOf(ctx)
		Eventually(ctx, Fetch(solo, f)).Should(Have("Status.Selector", Not(BeEmpty())))
		Expect(solo.Kubectl(ctx, "scale", "functions.spoke.hubward.dev", "enrich", "-n", namespace, "--replicas=3")).To(ContainSubstring("scaled"))
		Eventually(ctx, Fetch(solo, parts.set)).Should(haveReplicas(3))

		Edit(ctx, solo, parts.set, func(s *appsv1.StatefulSet) { s.Spec.Replicas = new(int32(7)) })
		Eventually(ctx, Fetch(solo, parts.set)).Should(haveReplicas(3), "with no autoscaler, that is drift")

		change(ctx, "replicas: 2, maxReplicas: 9, pod: {builtinAutoscaler: [AverageUtilizationMemoryPercent50]}")
		Expect(appear(ctx, solo, parts.hpa).Spec).To(And(
			HaveField("ScaleTargetRef", autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: parts.set.Name}),
			HaveField("MinReplicas", HaveValue(BeEquivalentTo(2))), HaveField("Metrics", ConsistOf(HaveField("Resource.Name", corev1.ResourceMemory))),
		))
		Edit(ctx, solo, parts.set, func(s *appsv1.StatefulSet) { s.Spec.Replicas = new(int32(7)) })
		Eventually(ctx, Fetch(solo, f)).Should(Have("Status.DesiredReplicas", int32(7)))

		change(ctx, "maxReplicas: 8, pod: {autoScalingMetrics: [{type: Pods, pods: {metric: {name: backlog}, target: {type: AverageValue, averageValue: '9'}}}]}")
		Expect(Get(ctx, solo, parts.hpa).Spec.Metrics).To(ConsistOf(HaveField("Pods.Metric.Name", "backlog")))
		Expect(Get(ctx, solo, parts.set)).To(haveReplicas(7))

		By("saying when it has no metrics, and staying Ready")
		rollOut(ctx, solo, parts.set, 7)
		editStatus(ctx, solo, parts.hpa, func(h *autoscalingv2.HorizontalPodAutoscaler) {
			h.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScalingActive, Status: "False", Reason: "FailedGetPodsMetric"}}
		})
		Eventually(ctx, Fetch(solo, f)).Should(And(beReady(), haveCondition(spokev1.HPAReady, metav1.ConditionFalse, "NotScaling", "FailedGetPodsMetric")))

		change(ctx, "replicas: 2")
		Expect(Fetch(solo, parts.hpa)(ctx)).To(BeNil())
		Expect(Get(ctx, solo, f)).To(lackCondition(spokev1.HPAReady))
		Expect(Get(ctx, solo, parts.set)).To(And(haveReplicas(2), Have("Spec.Template", template)))
	})

	It("waits for its Secret, and rolls its pods when content changes, but for nothing else", func(ctx SpecContext) {
		apply(ctx, "secretsMap: {password: {path: login, key: password}}")
		Eventually(ctx, Fetch(solo, f)).Should(haveCondition("Stalled", metav1.ConditionTrue, "SecretMissing", "secretsMap[password].path", "login"))
		Expect(Fetch(solo, parts.set)(ctx)).To(BeNil())
		secret := Create(ctx, solo, &corev1.Secret{ObjectMeta: In(namespace, "login")})
		Eventually(ctx, Fetch(solo, f)).Should(beUnready("KeyMissing", "password"))

		observed := func(obj client.Object) corev1.PodTemplateSpec {
			GinkgoHelper()
			version := Get(ctx, solo, obj).GetResourceVersion()
			Eventually(ctx, Fetch(solo, f)).Should(Have("Status.ObservedReferences", ContainElement(HaveField("Version", version))))
			return templateOf(ctx)
		}
		Edit(ctx, solo, secret, func(s *corev1.Secret) { s.StringData = map[string]string{"password": "one"} })
		first := observed(secret)
		Edit(ctx, solo, secret, func(s *corev1.Secret) { s.Labels = map[string]string{"team": "a"} })
		Expect(observed(secret)).To(Equal(first))
		Edit(ctx, solo, secret, func(s *corev1.Secret) { s.StringData = map[string]string{"password": "two"} })
		second := observed(secret)
		Expect(second).NotTo(Equal(first))
		Edit(ctx, solo, config, func(c *corev1.ConfigMap) { c.Data["brokerServiceURL"] = "pulsar://other.example.com:6650" })
		third := observed(config)
		Expect(third).NotTo(Equal(second))

		Remove(ctx, solo, config)
		Eventually(ctx, Fetch(solo, f)).Should(beUnready("ConfigMapMissing", "pulsar.pulsarConfig"))
		Expect(templateOf(ctx)).To(Equal(third), "running pods are left alone")
	})

	DescribeTable("names the cause", func(ctx SpecContext, status corev1.PodStatus, condition, reason, message string) {
		apply(ctx, "")
		rollOut(ctx, solo, parts.set, 0)
		addPod(ctx, solo, parts.set, 0, status)
		Eventually(ctx, Fetch(solo, f)).Should(haveCondition(condition, metav1.ConditionTrue, reason, "enrich-function-0", message))
	},
		Entry("an image that cannot be pulled", waitingFor("ImagePullBackOff", "no such image"), "Stalled", "ImagePullBackOff", "no such image"),
		Entry("a crash loop", waitingFor("CrashLoopBackOff", ""), "Stalled", "CrashLoopBackOff", "keeps crashing"),
		Entry("no room", noRoom, "Reconciling", "Unschedulable", "Insufficient cpu"),
	)

	It("names what the API server has against its StatefulSet", func(ctx SpecContext) {
		apply(ctx, "pod: {annotations: {'not a key': x}}")
		Eventually(ctx, Fetch(solo, f)).Should(beUnready("Refused", "annotations", "not a key"))
	})

	It("makes its StatefulSet again for a field that cannot be changed, but only if the cluster would take the new one", func(ctx SpecContext) {
		apply(ctx, "")
		want := appear(ctx, solo, parts.set)
		Edit(ctx, solo, want, pause)
		Eventually(ctx, Fetch(solo, f)).Should(beUnready("Paused"))
		Edit(ctx, solo, f, func(f *spokev1.Function) { f.Spec = functionSpec("pod: {annotations: {'not a key': x}}") })
		Eventually(ctx, Fetch(solo, f)).Should(Have("Status.ObservedGeneration", int64(2)))
		Expect(solo.Client.Delete(ctx, want)).To(Succeed())
		other := &appsv1.StatefulSet{ObjectMeta: In(namespace, want.Name), Spec: *want.Spec.DeepCopy()}
		other.Labels, other.Spec.ServiceName, other.Spec.PodManagementPolicy = want.Labels, "other", appsv1.OrderedReadyPodManagement
		Expect(solo.Client.Create(ctx, other)).To(Succeed())
		Eventually(ctx, Fetch(solo, f)).Should(beUnready("Refused", "serviceName, podManagementPolicy", "not a key"))
		Expect(Get(ctx, solo, other).UID).To(Equal(other.UID))

		Edit(ctx, solo, f, func(f *spokev1.Function) { f.Spec = functionSpec("image: example.com/enrich:2") })
		Eventually(ctx, Fetch(solo, other)).Should(And(
			Have("Spec.ServiceName", want.Spec.ServiceName), Have("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", "example.com/enrich:2"))),
		))
		Eventually(ctx, functionEvents(solo, f)).Should(haveEvent("StatefulSetReplaced", "serviceName, podManagementPolicy"))
	})

	It("deletes a pod of an earlier revision that does not work, and spares one that does", func(ctx SpecContext) {
		apply(ctx, "replicas: 2")
		rollOut(ctx, solo, parts.set, 1)
		working := addPod(ctx, solo, parts.set, 0, corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}})
		broken := addPod(ctx, solo, parts.set, 1, waitingFor("CrashLoopBackOff", ""))
		Eventually(ctx, Fetch(solo, f)).Should(beUnready("CrashLoopBackOff"))

		editStatus(ctx, solo, parts.set, func(s *appsv1.StatefulSet) { s.Status.UpdateRevision, s.Status.UpdatedReplicas = "mended", 0 })
		Eventually(ctx, Fetch(solo, broken)).Should(BeNil())
		Expect(Fetch(solo, working)(ctx)).NotTo(BeNil())

		By("having no right to delete any other pod")
		Edit(ctx, solo, working, func(p *corev1.Pod) { p.Labels = nil })
		Expect(solo.Kubectl(ctx, "delete", "pod", working.Name, "-n", namespace, "--as", lab.SpokeUser)).Error().To(MatchError(ContainSubstring("only the pods of Functions")))
	})

	It("gets its VPA once the API is installed, and then keeps, changes and removes it", func(ctx SpecContext) {
		apply(ctx, "pod: {vpa: {updatePolicy: {updateMode: Initial}}}")
		Eventually(ctx, Fetch(solo, f)).Should(haveCondition(spokev1.VPAReady, metav1.ConditionFalse, "VPANotInstalled"))
		appear(ctx, solo, parts.set)

		module, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/autoscaler/vertical-pod-autoscaler").Output()
		Expect(err).NotTo(HaveOccurred())
		crds := filepath.Join(strings.TrimSpace(string(module)), "deploy", "vpa-v1-crd-gen.yaml")
		Expect(solo.Kubectl(ctx, "create", "-f", crds)).Error().NotTo(HaveOccurred())
		DeferCleanup(func(ctx context.Context) {
			Expect(solo.Kubectl(ctx, "delete", "-f", crds)).Error().NotTo(HaveOccurred())
		})
		Expect(vpav1.AddToScheme(solo.Client.Scheme())).To(Succeed())
		vpa := &vpav1.VerticalPodAutoscaler{ObjectMeta: In(namespace, parts.set.Name)}
		haveMode := func(mode vpav1.UpdateMode) types.GomegaMatcher {
			return Have("Spec.UpdatePolicy.UpdateMode", HaveValue(Equal(mode)))
		}
		Eventually(ctx, Fetch(solo, f)).Should(haveCondition(spokev1.VPAReady, metav1.ConditionTrue, ""))
		Expect(Get(ctx, solo, vpa)).To(And(haveMode("Initial"), Have("Spec.TargetRef.Kind", "StatefulSet"), Have("Spec.TargetRef.Name", parts.set.Name)))

		// With its pods ready, only the watch can bring the controller back.
		rollOut(ctx, solo, parts.set, 1)
		Eventually(ctx, Fetch(solo, f)).Should(beReady())
		Edit(ctx, solo, vpa, func(v *vpav1.VerticalPodAutoscaler) { v.Spec.UpdatePolicy.UpdateMode = new(vpav1.UpdateModeOff) })
		Eventually(ctx, Fetch(solo, vpa)).Should(haveMode("Initial"))

		Edit(ctx, solo, f, func(f *spokev1.Function) { f.Spec.Pod.VPA.UpdatePolicy.UpdateMode = new(vpav1.UpdateModeRecreate) })
		Eventually(ctx, Fetch(solo, vpa)).Should(haveMode("Recreate"))
		Edit(ctx, solo, f, func(f *spokev1.Function) { f.Spec.Pod.VPA = nil })
		Eventually(ctx, Fetch(solo, vpa)).Should(BeNil())
		Eventually(ctx, Fetch(solo, f)).Should(lackCondition(spokev1.VPAReady))

		Edit(ctx, solo, f, func(f *spokev1.Function) { f.Spec.Pod.VPA = &spokev1.FunctionVPA{} })
		appear(ctx, solo, vpa)
		Remove(ctx, solo, f)
		Expect(Fetch(solo, vpa)(ctx)).To(BeNil())
	})

	It("leaves alone a StatefulSet of its name that someone else made", func(ctx SpecContext) {
		labels := map[string]string{"app": "theirs"}
		parts.set.Spec = appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "theirs"}}},
		}}
		theirs := Create(ctx, solo, parts.set)
		apply(ctx, "maxReplicas: 2, cleanupSubscription: true")
		Eventually(ctx, Fetch(solo, f)).Should(beUnready("Conflict", "StatefulSet enrich-function"))
		Expect(Fetch(solo, parts.hpa)(ctx)).To(BeNil())
		Remove(ctx, solo, f)
		Expect(Get(ctx, solo, theirs).ResourceVersion).To(Equal(theirs.ResourceVersion))
	})

	It("neither overwrites nor deletes a paused StatefulSet", func(ctx SpecContext) {
		apply(ctx, "cleanupSubscription: true")
		Edit(ctx, solo, appear(ctx, solo, parts.set), func(s *appsv1.StatefulSet) {
			pause(s)
			s.Spec.Replicas = new(int32(5))
		})

		Eventually(ctx, Fetch(solo, f)).Should(beUnready("Paused"))
		Remove(ctx, solo, f)
		Expect(Get(ctx, solo, parts.set)).To(And(haveReplicas(5), Have("OwnerReferences", BeEmpty())))
		Eventually(ctx, functionEvents(solo, f)).Should(haveEvent("CleanupAbandoned", "paused"))
		Remove(ctx, solo, parts.set)
	})

	It("works with the longest name, and with one that no Service could have", func(ctx SpecContext) {
		for _, name := range []string{strings.Repeat("a", 253), strings.Repeat("a", 252) + "b", "1.example"} {
			long := Create(ctx, solo, &spokev1.Function{ObjectMeta: In(namespace, name), Spec: functionSpec("maxReplicas: 2")})
			Eventually(ctx, Fetch(solo, long)).Should(And(
				beUnready("Progressing"), haveCondition(spokev1.ServiceReady, metav1.ConditionTrue, ""), haveCondition(spokev1.HPAReady, metav1.ConditionTrue, ""),
			))
		}
	})

	Context("that is deleted with cleanupSubscription", func() {
		BeforeEach(func(ctx SpecContext) {
			apply(ctx, "cleanupSubscription: true")
			Eventually(ctx, Fetch(solo, f)).Should(beUnready("Progressing"))
		})

		It("runs a restricted Job once its pods have stopped, even if it was paused", func(ctx SpecContext) {
			pod := addPod(ctx, solo, parts.set, 0, waitingFor("ImagePullBackOff", ""))
			Eventually(ctx, func(ctx context.Context) (*spokev1.Function, error) {
				rollOut(ctx, solo, parts.set, 0)
				return Fetch(solo, f)(ctx)
			}).Should(beUnready("ImagePullBackOff"))
			Edit(ctx, solo, f, pause)
			Expect(solo.Client.Delete(ctx, f)).To(Succeed())
			Eventually(ctx, Fetch(solo, f)).Should(haveCondition(spokev1.CleanedUp, metav1.ConditionFalse, "Stopping"))
			Expect(Fetch(solo, parts.job)(ctx)).To(BeNil())

			Remove(ctx, solo, pod)
			job := appear(ctx, solo, parts.job)
			Expect(job.Spec.Template.Spec.Containers[0].Command).To(ContainElements("public/default/enrich", "raw"))
			Expect(solo.Client.Create(ctx, &corev1.Pod{ObjectMeta: In(namespace, "probe"), Spec: job.Spec.Template.Spec}, client.DryRunAll)).To(Succeed())

			By("making the Job again if it is deleted")
			Expect(solo.Client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
			Eventually(ctx, Fetch(solo, job)).Should(Have("UID", Not(Equal(job.UID))))

			endJob(ctx, solo, job, true)
			Eventually(ctx, Fetch(solo, f)).Should(BeNil())
			Consistently(ctx, Fetch(solo, job)).Should(BeNil())
			Eventually(ctx, functionEvents(solo, f)).Should(haveEvent("SubscriptionRemoved", "public/default/enrich"))
		})

		It("gives up with an event when the Job has used its retries", func(ctx SpecContext) {
			Expect(solo.Client.Delete(ctx, f)).To(Succeed())
			endJob(ctx, solo, parts.job, false)
			Eventually(ctx, Fetch(solo, f)).Should(BeNil())
			Eventually(ctx, functionEvents(solo, f)).Should(haveEvent("CleanupAbandoned", "the Job failed"))
		})

		It("gives up when its time is over, though a pod never stops", func(ctx SpecContext) {
			addPod(ctx, solo, parts.set, 0, waitingFor("ImagePullBackOff", ""))
			rollOut(ctx, solo, parts.set, 0)
			Eventually(ctx, Fetch(solo, f)).Should(beUnready("ImagePullBackOff"))
			Expect(solo.Client.Delete(ctx, f)).To(Succeed())
			Eventually(ctx, Fetch(solo, f)).Should(haveCondition(spokev1.CleanedUp, metav1.ConditionFalse, "Stopping"))
			editStatus(ctx, solo, f, func(f *spokev1.Function) {
				meta.FindStatusCondition(f.Status.Conditions, spokev1.CleanedUp).LastTransitionTime.Time = time.Now().Add(-6 * time.Minute)
			})
			Eventually(ctx, Fetch(solo, f)).Should(BeNil())
			Eventually(ctx, functionEvents(solo, f)).Should(haveEvent("CleanupAbandoned", "after 5m30s: waiting for 1 pod"))
		})

		It("gives up at once if its ConfigMap went first", func(ctx SpecContext) {
			Remove(ctx, solo, config)
			Remove(ctx, solo, f)
			Eventually(ctx, functionEvents(solo, f)).Should(haveEvent("CleanupAbandoned", "ConfigMap pulsar"))
		})
	})
})

var _ = Describe("A FunctionPolicy", func() {
	var policy *hubv1.FunctionPolicy
	BeforeEach(func(ctx SpecContext) {
		namespace := functionNamespace(ctx, hub, eu, us)
		config := pulsarConfig(namespace)
		config.Labels = map[string]string{hubv1.ShareLabel: "true"}
		Create(ctx, hub, config)
		policy = &hubv1.FunctionPolicy{ObjectMeta: In(namespace, "enrich")}
		policy.Spec.Placement.ClusterNames = []string{eu.Name, us.Name}
		DeferCleanup(func(ctx context.Context) {
			for _, spoke := range []*lab.Cluster{eu, us} {
				Eventually(ctx, Fetch(spoke, &spokev1.Function{ObjectMeta: In(namespace, "enrich")})).Should(BeNil())
			}
		})
	})

	It("shows the fleet's ready replicas and which cluster fails, and follows an HPA", func(ctx SpecContext) {
		policy.Spec.Template = functionSpec("replicas: 2, maxReplicas: 5")
		set := partsOf(Create(ctx, hub, policy)).set
		rollOut(ctx, eu, set, 2)
		rollOut(ctx, us, set, 1)
		pod := addPod(ctx, us, set, 1, noRoom)
		Eventually(ctx, Fetch(hub, policy)).Should(And(
			haveClusters(hubv1.ClusterCount{Selected: 2, Ready: 1, Progressing: 1}), Have("Status.Problems", ConsistOf(HaveField("Reason", "Unschedulable"))),
		))
		editStatus(ctx, us, pod, func(p *corev1.Pod) { p.Status.ContainerStatuses = waitingFor("ImagePullBackOff", "").ContainerStatuses })
		Eventually(ctx, Fetch(hub, policy)).Should(And(
			haveClusters(hubv1.ClusterCount{Selected: 2, Ready: 1, Failed: 1}),
			Have("Status.Replicas", HaveValue(Equal(hubv1.ReplicaCount{Desired: 4, Ready: 3}))),
			Have("Status.Problems", ConsistOf(And(HaveField("Cluster", "us"), HaveField("Reason", "ImagePullBackOff")))),
		))

		Edit(ctx, us, set, func(s *appsv1.StatefulSet) { s.Spec.Replicas = new(int32(5)) })
		rollOut(ctx, us, set, 5)
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), Have("Status.Replicas", HaveValue(Equal(hubv1.ReplicaCount{Desired: 7, Ready: 7})))))
	})

	It("has its subscription removed only once it has no place left", func(ctx SpecContext) {
		policy.Spec.Template = functionSpec("cleanupSubscription: true")
		parts, like := partsOf(Create(ctx, hub, policy)), &spokev1.Function{ObjectMeta: In(policy.Namespace, policy.Name)}
		running := func(cluster *lab.Cluster, not *spokev1.Function) *spokev1.Function {
			GinkgoHelper()
			Eventually(ctx, Fetch(cluster, like)).Should(And(beUnready("Progressing"), Have("UID", Not(Equal(not.UID)))))
			return Get(ctx, cluster, like)
		}

		By("deleting a Function by hand")
		first := running(eu, like)
		Expect(eu.Client.Delete(ctx, first)).To(Succeed())
		Eventually(ctx, functionEvents(eu, first)).Should(haveEvent("SubscriptionKept", "public/default/enrich"))
		second := running(eu, first)

		By("taking one of two clusters out")
		leaving := running(us, like)
		Edit(ctx, hub, policy, func(p *hubv1.FunctionPolicy) { p.Spec.Placement.ClusterNames = []string{eu.Name} })
		Eventually(ctx, functionEvents(us, leaving)).Should(haveEvent("SubscriptionKept", "public/default/enrich"))
		Expect(Fetch(us, parts.job)(ctx)).To(BeNil())

		By("deleting the policy")
		Expect(hub.Client.Delete(ctx, policy)).To(Succeed())
		endJob(ctx, eu, parts.job, true)
		Eventually(ctx, functionEvents(eu, second)).Should(haveEvent("SubscriptionRemoved", "public/default/enrich"))
	})

	It("keeps the copy that its pods read, until a version that names another is Ready", func(ctx SpecContext) {
		policy.Spec.Template = functionSpec("")
		set := partsOf(Create(ctx, hub, policy)).set
		read := func(ctx context.Context) string {
			return appear(ctx, eu, set).Spec.Template.Spec.Containers[0].EnvFrom[0].ConfigMapRef.Name
		}
		old := &corev1.ConfigMap{ObjectMeta: In(policy.Namespace, read(ctx))}
		next := Create(ctx, hub, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: policy.Namespace, Name: "next", Labels: map[string]string{hubv1.ShareLabel: "true"},
		}})

		Edit(ctx, hub, policy, func(p *hubv1.FunctionPolicy) { p.Spec.Template.Pulsar.PulsarConfig = next.Name })
		Eventually(ctx, Fetch(hub, policy)).Should(haveClusterProblem("eu", "KeyMissing", "brokerServiceURL"))
		Expect(read(ctx)).To(Equal(old.Name))
		Expect(Fetch(eu, old)(ctx)).NotTo(BeNil())

		Edit(ctx, hub, next, func(c *corev1.ConfigMap) { c.Data = pulsarConfig("").Data })
		Eventually(ctx, read).ShouldNot(Equal(old.Name))
		rollOut(ctx, eu, set, 1)
		Eventually(ctx, Fetch(eu, old)).Should(BeNil())
	})

	It("gets no other ServiceAccount or host path than a cluster's owner allows", func(ctx SpecContext) {
		policy.Spec.Template = functionSpec("pod: {serviceAccountName: admin}")
		set := partsOf(Create(ctx, hub, policy)).set
		refused := func(value string) types.GomegaMatcher {
			return Have("Status.Problems", HaveExactElements(
				And(HaveField("Reason", "NotAllowed"), HaveField("Message", ContainSubstring(value))), HaveField("Cluster", "us"),
			))

		}
		Eventually(ctx, Fetch(hub, policy)).Should(refused("functions.serviceAccounts"))
		Edit(ctx, hub, policy, func(p *hubv1.FunctionPolicy) {
			p.Spec.Template = functionSpec("pod: {volumes: [{name: root, hostPath: {path: /}}]}")
		})

		Eventually(ctx, Fetch(hub, policy)).Should(refused("functions.podSecurity"))
		Expect(Fetch(eu, set)(ctx)).To(BeNil())
	})
})
