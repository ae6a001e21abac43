//go:build real && linux

package functions_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/spec"
)

const (
	namespace = "streams"

	tokenPlugin  = "org.apache.pulsar.client.impl.auth.AuthenticationToken"
	clientSecret = "open-sesame"
	audience     = "urn:pulsar"

	// awkward is what a shell, the kubelet or a JSON encoder might change.
	awkward = ` 'it''s' "x" $(POD_NAME) $$ ${HOME} ` + "`id`" + ` \n <&> $é`
	seal    = `|s3al "$(x)'`
)

func in(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func shared(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{hubv1.ShareLabel: "true"}}
}

// shareConnection makes a namespace that takes only restricted pods, with what
// the policies name.
func shareConnection(ctx context.Context) {
	Expect(edge.Client.Create(ctx, restricted(namespace))).To(Succeed())
	for _, obj := range []client.Object{
		restricted(namespace), spec.GrantOf(namespace),
		&corev1.ConfigMap{ObjectMeta: shared("pulsar"), Data: map[string]string{"brokerServiceURL": brokerURL, "webServiceURL": webURL}},
		&corev1.Secret{ObjectMeta: shared("login"), StringData: map[string]string{
			"clientAuthenticationPlugin": tokenPlugin, "clientAuthenticationParameters": "token:" + pulsar.token,
		}},
		&corev1.Secret{ObjectMeta: shared("files"), StringData: map[string]string{
			"ca.crt": string(pulsar.ca), "seal": seal,
			"oauth2.json": fmt.Sprintf(`{"type":"client_credentials","client_id":"function","client_secret":%q}`, clientSecret),
		}},
	} {
		Expect(hub.Client.Create(ctx, obj)).To(Succeed())
	}
}

func restricted(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
}

// newPolicy adds the image, the connection with a token, and the secret to a template.
func newPolicy(name, template string) *hubv1.FunctionPolicy {
	GinkgoHelper()
	policy := &hubv1.FunctionPolicy{ObjectMeta: in(name)}
	policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	policy.Spec.Template = spokev1.FunctionSpec{
		FunctionCode: spokev1.FunctionCode{Image: runnerImage},
		SecretsMap:   map[string]*spokev1.FunctionSecret{"seal": {Path: "files", Key: "seal"}},
		Pulsar: spokev1.PulsarConnection{
			PulsarConfig: "pulsar", AuthSecret: "login",
			TLSConfig: &spokev1.PulsarTLS{Enabled: true, CertSecretName: "files", CertSecretKey: "ca.crt"},
		},
	}
	Expect(yaml.UnmarshalStrict([]byte(template), &policy.Spec.Template)).To(Succeed())
	return policy
}

func withOAuth2(policy *hubv1.FunctionPolicy) *hubv1.FunctionPolicy {
	policy.Spec.Template.Pulsar.AuthConfig = &spokev1.PulsarAuth{OAuth2Config: &spokev1.PulsarOAuth2{
		IssuerURL: pulsar.issuer.URL, Audience: audience, KeySecretName: "files", KeySecretKey: "oauth2.json",
	}}
	return policy
}

// apply makes a policy, and withdraws it when the spec ends.
func apply(ctx context.Context, policy *hubv1.FunctionPolicy) *hubv1.FunctionPolicy {
	GinkgoHelper()
	Expect(hub.Client.Create(ctx, policy)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		if CurrentSpecReport().Failed() {
			logs := edge.PodLogs(policy.Name + "-")
			GinkgoWriter.Println(logs[max(0, len(logs)-6000):])
		}
		Expect(client.IgnoreNotFound(hub.Client.Delete(ctx, policy))).To(Succeed())
	})
	return policy
}

// withdraw deletes a policy, and waits until its Function is gone.
func withdraw(ctx context.Context, policy *hubv1.FunctionPolicy) {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(hub.Client.Delete(ctx, policy))).To(Succeed())
	Eventually(ctx, func() error {
		return edge.Client.Get(ctx, client.ObjectKeyFromObject(policy), &spokev1.Function{})
	}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

func edit(ctx context.Context, policy *hubv1.FunctionPolicy, change func(*spokev1.FunctionSpec)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		Expect(hub.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy)).To(Succeed())
		change(&policy.Spec.Template)
		return hub.Client.Update(ctx, policy)
	})).To(Succeed())
}

// status returns a function that reads the status of a policy's newest generation.
func status(policy *hubv1.FunctionPolicy) func(context.Context) (hubv1.PolicyStatus, error) {
	return func(ctx context.Context) (hubv1.PolicyStatus, error) {
		live := &hubv1.FunctionPolicy{}
		err := hub.Client.Get(ctx, client.ObjectKeyFromObject(policy), live)
		if err == nil && live.Status.ObservedGeneration != live.Generation {
			err = fmt.Errorf("the status is about generation %d", live.Status.ObservedGeneration)
		}
		return live.Status, err
	}
}

func awaitReady(ctx context.Context, policy *hubv1.FunctionPolicy, replicas int32) {
	GinkgoHelper()
	Eventually(ctx, status(policy)).Should(And(
		HaveField("Replicas", HaveValue(Equal(hubv1.ReplicaCount{Desired: replicas, Ready: replicas}))),
		Satisfy(func(s hubv1.PolicyStatus) bool { return meta.IsStatusConditionTrue(s.Conditions, "Ready") }),
	))
}

func awaitProblem(ctx context.Context, policy *hubv1.FunctionPolicy, reason, message string) {
	GinkgoHelper()
	Eventually(ctx, status(policy)).Should(HaveField("Problems", ContainElement(And(
		HaveField("Cluster", edge.Name), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)),
	))))
}

func firstPod(ctx context.Context, policy *hubv1.FunctionPolicy) *corev1.Pod {
	GinkgoHelper()
	pod := &corev1.Pod{}
	Expect(edge.Client.Get(ctx, client.ObjectKey{Namespace: policy.Namespace, Name: policy.Name + "-function-0"}, pod)).To(Succeed())
	return pod
}

// events returns a function that gives the reasons of a Function's events.
func events(policy *hubv1.FunctionPolicy) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		return edge.Kubectl(ctx, "get", "events", "-n", policy.Namespace, "--field-selector", "involvedObject.kind=Function,involvedObject.name="+policy.Name)
	}
}

// numbered returns so many messages, in order.
func numbered(count int, prefix, suffix string) (messages []string) {
	for i := range count {
		messages = append(messages, fmt.Sprintf("%s%04d%s", prefix, i, suffix))
	}
	return messages
}
