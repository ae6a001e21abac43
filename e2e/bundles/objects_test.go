package bundles_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// tryApply is `kubectl apply --server-side --force-conflicts`.
func tryApply(ctx context.Context, cluster *lab.Cluster, manifest string) error {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), &obj.Object); err != nil {
		return fmt.Errorf("%w in:\n%s", err, manifest)
	}
	return cluster.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("spec"), client.ForceOwnership)
}

func apply(ctx context.Context, cluster *lab.Cluster, manifests ...string) {
	GinkgoHelper()
	for _, manifest := range manifests {
		Expect(tryApply(ctx, cluster, manifest)).To(Succeed())
	}
}

// The functions that return a manifest or a part of one write YAML's flow style, so that they nest.
func fields(parts ...string) string { return "{" + strings.Join(parts, ", ") + "}" }

func manifests(objects ...string) string { return "manifests: [" + strings.Join(objects, ", ") + "]" }

func object(apiVersion, kind, metadata string, rest ...string) string {
	return fields(append([]string{"apiVersion: " + apiVersion, "kind: " + kind, "metadata: {name: " + metadata + "}"}, rest...)...)
}

func configMap(name, value string) string {
	return object("v1", "ConfigMap", name, fmt.Sprintf("data: {key: %q}", value))
}

func namespace(name string) string { return object("v1", "Namespace", name) }

// pod meets the restricted Pod Security Standard.
func pod(image string, more ...string) string {
	return fields(append([]string{
		"securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}",
		"containers: [{name: main, image: " + image + ", readinessProbe: {tcpSocket: {port: 80}}, resources: {requests: {cpu: '0.1'}}, " +
			"securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]",
	}, more...)...)
}

func deployment(name, image string, more ...string) string {
	app, _, _ := strings.Cut(name, ",")
	return object("apps/v1", "Deployment", name, "spec: "+fields(append([]string{
		"selector: {matchLabels: {app: " + app + "}}", "template: {metadata: {labels: {app: " + app + "}}, spec: " + pod(image) + "}",
	}, more...)...))
}

func job(name, image string, more ...string) string {
	return object("batch/v1", "Job", name, "spec: "+fields(append([]string{"backoffLimit: 0", "template: {spec: " + pod(image, "restartPolicy: Never") + "}"}, more...)...))
}

// crd defines a kind in the group <group>.example.com. version holds more fields of its version.
func crd(group, kind, version string) string {
	plural := strings.ToLower(kind) + "s"
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+group+".example.com", fmt.Sprintf(
		"spec: {group: %s.example.com, scope: Namespaced, names: {kind: %s, plural: %s}, versions: [{name: v1, served: true, storage: true, %s}]}", group, kind, plural, version))
}

const anySchema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"

const onCanary = "placement: {clusterNames: [canary]}"

func clusterPolicy(name, spec string, template ...string) string {
	return object("hub.hubward.dev/v1alpha1", "ClusterBundlePolicy", name, "spec: "+fields(spec, "template: "+fields(template...)))
}

// ship places a ClusterBundle on the canary, with the namespace of its own name.
func ship(ctx context.Context, name string, template ...string) {
	GinkgoHelper()
	apply(ctx, hub, clusterPolicy(name, onCanary, append(template, "targetNamespace: "+name)...))
}

func teamPolicy(team, spec string, template ...string) string {
	return object("hub.hubward.dev/v1alpha1", "BundlePolicy", "app, namespace: "+team, "spec: "+fields(spec, "template: "+fields(template...)))
}

func withdraw(ctx context.Context, name string) {
	GinkgoHelper()
	Expect(hub.Client.Delete(ctx, &hubv1.ClusterBundlePolicy{ObjectMeta: Named(name)})).To(Succeed())
}

// statusOf returns a function that gives what the hub says of a policy's present generation: its
// state, its message, and a line for each problem. name is that of a ClusterBundlePolicy, or namespace/name.
func statusOf(name string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		var policy hubv1.Policy = &hubv1.ClusterBundlePolicy{}
		key := client.ObjectKey{Name: name}
		if namespace, name, namespaced := strings.Cut(name, "/"); namespaced {
			policy, key = &hubv1.BundlePolicy{}, client.ObjectKey{Namespace: namespace, Name: name}
		}
		if err := hub.Client.Get(ctx, key, policy); err != nil || policy.GetPolicyStatus().ObservedGeneration != policy.GetGeneration() {
			return "", err
		}
		var text string
		for _, condition := range policy.GetConditions() {
			if meta.IsStatusConditionTrue(policy.GetConditions(), condition.Type) {
				text += fmt.Sprintf("%s %s: %s\n", condition.Type, condition.Reason, condition.Message)
			}
		}
		for _, problem := range policy.GetPolicyStatus().Problems {
			text += fmt.Sprintf("%s %s: %s\n", problem.Cluster, problem.Reason, problem.Message)
		}
		return text, nil
	}
}

func say(words ...string) types.GomegaMatcher {
	matchers := make([]types.GomegaMatcher, len(words))
	for i, word := range words {
		matchers[i] = ContainSubstring(word)
	}
	return And(matchers...)
}

func beReady() types.GomegaMatcher { return HavePrefix("Ready ") }

func beStalled(words ...string) types.GomegaMatcher {
	return And(HavePrefix("Stalled "), say(words...))
}

func beWaiting(words ...string) types.GomegaMatcher {
	return And(HavePrefix("Reconciling "), say(words...))
}

func awaitReady(ctx context.Context, name string) {
	GinkgoHelper()
	Eventually(ctx, statusOf(name)).Should(beReady())
}

// ref names an object on a cluster.
type ref struct {
	cluster *lab.Cluster
	like    *unstructured.Unstructured
}

var groups = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "Job": "batch/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1",
	"ClusterRole": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1", "ClusterRoleBinding": "rbac.authorization.k8s.io/v1",
	"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1", "Bundle": "spoke.hubward.dev/v1alpha1", "ClusterBundle": "spoke.hubward.dev/v1alpha1",
}

// on names an object as "Kind namespace/name". A custom kind is given as Kind.group, and has the version v1.
func on(cluster *lab.Cluster, description string) ref {
	kind, name, _ := strings.Cut(description, " ")
	like, parsed := &unstructured.Unstructured{}, schema.ParseGroupKind(kind)
	if like.SetGroupVersionKind(parsed.WithVersion("v1")); groups[kind] != "" {
		like.SetAPIVersion(groups[kind])
	}
	if namespace, rest, namespaced := strings.Cut(name, "/"); namespaced {
		like.SetNamespace(namespace)
		name = rest
	}
	like.SetName(name)
	return ref{cluster, like}
}

// absent is what field gives for an object that does not exist.
const absent = "<absent>"

// field returns a function that reads a JSONPath, such as .data.key.
func (r ref) field(path string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		obj, err := Fetch(r.cluster, r.like)(ctx)
		if meta.IsNoMatchError(err) || (err == nil && obj == nil) {
			return absent, nil
		} else if err != nil {
			return "", err
		}
		var out bytes.Buffer
		parser := jsonpath.New("").AllowMissingKeys(true)
		if err := parser.Parse("{" + path + "}"); err != nil {
			return "", err
		}
		err = parser.Execute(&out, obj.Object)
		return out.String(), err
	}
}

// now reads a field of an object that must exist.
func (r ref) now(ctx context.Context, path string) string {
	GinkgoHelper()
	value, err := r.field(path)(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(value).NotTo(Equal(absent), "%s has no %s %s", r.cluster.Name, r.like.GetKind(), r.like.GetName())
	return value
}

func (r ref) uid(ctx context.Context) (string, error) { return r.field(uid)(ctx) }

const (
	uid     = ".metadata.uid"
	version = ".metadata.resourceVersion"
	key     = ".data.key"

	readyMessage = `.status.conditions[?(@.type=="Ready")]['status','reason','message']`
)

func mergePatch(patch string) client.Patch {
	GinkgoHelper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	Expect(err).NotTo(HaveOccurred())
	return client.RawPatch(k8stypes.MergePatchType, data)
}

func (r ref) patch(ctx context.Context, patch string) {
	GinkgoHelper()
	Expect(r.cluster.Client.Patch(ctx, r.like.DeepCopy(), mergePatch(patch))).To(Succeed())
}

func (r ref) patchStatus(ctx context.Context, status string) {
	GinkgoHelper()
	Eventually(ctx, func(ctx context.Context) error {
		return r.cluster.Client.Status().Patch(ctx, r.like.DeepCopy(), mergePatch("status: "+status))
	}).Should(Succeed())
}

func (r ref) delete(ctx context.Context) {
	GinkgoHelper()
	Expect(r.cluster.Client.Delete(ctx, r.like.DeepCopy(), client.PropagationPolicy("Background"))).To(Succeed())
}

// finishPod ends the one pod of a Job whose image hangs.
func finishPod(ctx context.Context, cluster *lab.Cluster, namespace, job string) {
	GinkgoHelper()
	var pods corev1.PodList
	Eventually(ctx, func(ctx context.Context) ([]corev1.Pod, error) {
		err := cluster.Client.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{"job-name": job}, client.MatchingFields{"status.phase": "Running"})
		return pods.Items, err
	}).Should(HaveLen(1))
	on(cluster, "Pod "+namespace+"/"+pods.Items[0].Name).patchStatus(ctx, "{phase: Succeeded}")
}

// jobsRun counts how often Jobs of a name were created, from the events of the Job controller.
func jobsRun(cluster *lab.Cluster, namespace, job string) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		var events corev1.EventList
		err := cluster.Client.List(ctx, &events, client.InNamespace(namespace), client.MatchingFields{"involvedObject.name": job, "reason": "SuccessfulCreate"})
		return len(events.Items), err
	}
}

// restartSpoke kills a cluster's spoke, and returns once its engine has repaired an object.
func restartSpoke(ctx context.Context, cluster *lab.Cluster, configMap string) {
	GinkgoHelper()
	want := on(cluster, "ConfigMap "+configMap).now(ctx, key)
	cluster.Spoke().Stop()
	on(cluster, "ConfigMap "+configMap).patch(ctx, "data: {key: drifted}")
	Expect(cluster.Spoke().Start(ctx)).To(Succeed())
	Eventually(ctx, on(cluster, "ConfigMap "+configMap).field(key)).Should(Equal(want))
}
