package fleet_test

import (
	"context"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// No controller makes pods for a StatefulSet or a Job here, so these specs write
// what one would. e2e/real/functions has the real controllers, and a broker.

const plainFunction = `className: example.Enrich, java: {jar: enrich.jar}, input: {topics: [raw]}, pulsar: {pulsarConfig: pulsar}`

// functionSpec is plainFunction, with more fields in YAML.
func functionSpec(more string) (spec spokev1.FunctionSpec) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict([]byte("{"+plainFunction+"}"), &spec)).To(Succeed())
	Expect(yaml.UnmarshalStrict([]byte("{"+more+"}"), &spec)).To(Succeed())
	return spec
}

// functionNamespace makes a namespace that takes only restricted pods. It is not
// deleted, since that takes seconds and no other spec knows its name.
func functionNamespace(ctx context.Context, clusters ...*lab.Cluster) string {
	GinkgoHelper()
	meta := metav1.ObjectMeta{GenerateName: "functions-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
	for _, cluster := range clusters {
		namespace := &corev1.Namespace{ObjectMeta: meta}
		Expect(cluster.Client.Create(ctx, namespace)).To(Succeed())
		if meta.Name = namespace.Name; cluster == hub {
			Create(ctx, hub, GrantOf(meta.Name))
		}
	}
	return meta.Name
}

func pulsarConfig(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: In(namespace, "pulsar"), Data: map[string]string{
		"brokerServiceURL": "pulsar://broker.example.com:6650", "webServiceURL": "http://broker.example.com:8080",
	}}
}

// functionParts names the objects of a Function with a short name.
type functionParts struct {
	set     *appsv1.StatefulSet
	service *corev1.Service
	hpa     *autoscalingv2.HorizontalPodAutoscaler
	job     *batchv1.Job
}

func partsOf(f client.Object) functionParts {
	meta := func(suffix string) metav1.ObjectMeta { return In(f.GetNamespace(), f.GetName()+"-function"+suffix) }
	return functionParts{
		&appsv1.StatefulSet{ObjectMeta: meta("")}, &corev1.Service{ObjectMeta: meta("-headless")},
		&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: meta("")}, &batchv1.Job{ObjectMeta: meta("-cleanup")},
	}
}

// appear waits for an object, and returns it.
func appear[T client.Object](ctx context.Context, cluster *lab.Cluster, like T) T {
	GinkgoHelper()
	Eventually(ctx, Fetch(cluster, like)).ShouldNot(BeNil())
	return Get(ctx, cluster, like)
}

func editStatus[T client.Object](ctx context.Context, cluster *lab.Cluster, like T, change func(T)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		obj := appear(ctx, cluster, like)
		change(obj)
		return cluster.Client.Status().Update(ctx, obj)
	})).To(Succeed())
}

// rollOut says that a StatefulSet has all its pods, of which so many are ready.
func rollOut(ctx context.Context, cluster *lab.Cluster, set *appsv1.StatefulSet, ready int32) {
	GinkgoHelper()
	editStatus(ctx, cluster, set, func(s *appsv1.StatefulSet) {
		s.Status = appsv1.StatefulSetStatus{
			ObservedGeneration: s.Generation, UpdateRevision: "current",
			Replicas: *s.Spec.Replicas, UpdatedReplicas: *s.Spec.Replicas, ReadyReplicas: ready,
		}
	})
}

// addPod makes a pod from a StatefulSet's template, which admission thus checks.
func addPod(ctx context.Context, cluster *lab.Cluster, set *appsv1.StatefulSet, ordinal int, status corev1.PodStatus) *corev1.Pod {
	GinkgoHelper()
	set = appear(ctx, cluster, set)
	template := set.Spec.Template
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = set.Namespace, set.Name+"-"+strconv.Itoa(ordinal)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	pod.Labels[appsv1.StatefulSetRevisionLabel] = "current"
	Create(ctx, cluster, pod)
	editStatus(ctx, cluster, pod, func(p *corev1.Pod) {
		p.Status.Conditions, p.Status.ContainerStatuses = status.Conditions, status.ContainerStatuses
	})
	return pod
}

var noRoom = corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: "False", Message: "Insufficient cpu"}}}

func waitingFor(reason, message string) corev1.PodStatus {
	return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		Name: "pulsar-function", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}},
	}}}
}

// endJob writes the status of a Job that has ended.
func endJob(ctx context.Context, cluster *lab.Cluster, job *batchv1.Job, succeeded bool) {
	GinkgoHelper()
	server, err := clientdiscovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerVersion()
	Expect(err).NotTo(HaveOccurred())
	editStatus(ctx, cluster, job, func(j *batchv1.Job) {
		now, types := metav1.Now(), []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
		if j.Status.StartTime = &now; succeeded {
			j.Status.CompletionTime, types = &now, []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
		}
		if server.Minor == "30" {
			types = types[1:] // It refuses the condition that later versions require first.
		}
		for _, t := range types {
			j.Status.Conditions = append(j.Status.Conditions, batchv1.JobCondition{Type: t, Status: corev1.ConditionTrue, Message: "as the spec says"})
		}
	})
}

func functionEvents(cluster *lab.Cluster, f *spokev1.Function) func(context.Context) ([]corev1.Event, error) {
	return func(ctx context.Context) ([]corev1.Event, error) {
		var events corev1.EventList
		err := cluster.Client.List(ctx, &events, client.InNamespace(f.Namespace), client.MatchingFields{"involvedObject.uid": string(f.UID)})
		return events.Items, err
	}
}
