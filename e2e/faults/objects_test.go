package faults_test

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
)

// read returns a function that reads the newest version of one object.
func read[T any, P interface {
	*T
	client.Object
}](cluster *lab.Cluster, namespace, name string) func(context.Context) (*T, error) {
	return func(ctx context.Context) (*T, error) {
		obj := new(T)
		return obj, cluster.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(obj))
	}
}

// must reads an object that has to be there.
func must[T any](ctx context.Context, get func(context.Context) (*T, error)) *T {
	GinkgoHelper()
	obj, err := get(ctx)
	Expect(err).NotTo(HaveOccurred())
	return obj
}

// gone returns a function that says whether an object is gone.
func gone[T any](get func(context.Context) (*T, error)) func(context.Context) bool {
	return func(ctx context.Context) bool {
		_, err := get(ctx)
		return apierrors.IsNotFound(err)
	}
}

// patch changes an object, whatever else has changed in it.
func patch[T client.Object](ctx context.Context, cluster *lab.Cluster, obj T, change func(T)) {
	GinkgoHelper()
	before := obj.DeepCopyObject().(T)
	change(obj)
	Expect(cluster.Client.Patch(ctx, obj, client.MergeFrom(before))).To(Succeed())
}

// create makes an object on the hub, until the spec ends.
func create[T client.Object](ctx context.Context, obj T) T {
	GinkgoHelper()
	Expect(hub.Client.Create(ctx, obj)).To(Succeed())
	DeferCleanup(discard, obj)
	return obj
}

func discard(ctx context.Context, obj client.Object) error {
	return client.IgnoreNotFound(hub.Client.Delete(ctx, obj))
}

func spokeNamed(name string) func(context.Context) (*hubv1.Spoke, error) {
	return read[hubv1.Spoke](hub, "", name)
}

func reportNamed(name string) func(context.Context) (*hubv1.SpokeReport, error) {
	return read[hubv1.SpokeReport](hub, "", name)
}

func policyNamed(name string) func(context.Context) (*hubv1.RegistryPolicy, error) {
	return read[hubv1.RegistryPolicy](hub, "", name)
}

func configNamed(name string) func(context.Context) (*spokev1.RegistryConfig, error) {
	return read[spokev1.RegistryConfig](edge, "", name)
}

func gatewaySecret() func(context.Context) (*corev1.Secret, error) {
	return read[corev1.Secret](hub, lab.HubNamespace, names.GatewaySecret)
}

func identity() func(context.Context) (*corev1.Secret, error) {
	return read[corev1.Secret](edge, lab.SpokeNamespace, "hubward-identity")
}

func streamOf(ctx context.Context, name string) hubv1.Stream {
	GinkgoHelper()
	return must(ctx, reportNamed(name)).Stream
}

func mirrorSpec(host string) spokev1.RegistryConfigSpec {
	return spokev1.RegistryConfigSpec{Registries: []spokev1.Registry{{
		Name: "docker.io", Mirrors: []spokev1.Mirror{{URL: "https://" + host + ".example.com"}},
	}}}
}

// place makes a policy for some clusters. When the spec ends, it waits until edge
// is rid of it.
func place(ctx context.Context, name string, clusters ...string) *hubv1.RegistryPolicy {
	GinkgoHelper()
	policy := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: hubv1.RegistryPolicySpec{Template: mirrorSpec("mirror")}}
	policy.Spec.Placement.ClusterNames = clusters
	DeferCleanup(func(ctx context.Context) { Eventually(ctx, gone(configNamed(name))).Should(BeTrue()) })
	return create(ctx, policy)
}

// declareToken makes a JoinToken as Git would, and returns it with its secret. Its
// Spokes get the label group, with the pattern's fixed part.
func declareToken(ctx context.Context, pattern string, uses int32) (*hubv1.JoinToken, string) {
	GinkgoHelper()
	secret := rand.Text()
	return create(ctx, &hubv1.JoinToken{ObjectMeta: metav1.ObjectMeta{GenerateName: "declared-"}, Spec: hubv1.JoinTokenSpec{
		SecretSHA256: wire.TokenHash(secret), ExpiresAt: metav1.NewTime(time.Now().Add(time.Hour)), Names: []string{pattern}, MaxUses: uses,
		Labels: map[string]hubv1.LabelValue{"group": hubv1.LabelValue(strings.TrimSuffix(pattern, "-*"))},
	}}), secret
}

// eventsOf returns a function that gives "reason: message" for each event on a Spoke.
func eventsOf(name string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		var events corev1.EventList
		err := hub.Client.List(ctx, &events, client.MatchingFields{"involvedObject.kind": "Spoke", "involvedObject.name": name})
		var lines []byte
		for _, event := range events.Items {
			lines = append(lines, event.Reason+": "+event.Message+"\n"...)
		}
		return string(lines), err
	}
}

// statusWrites returns the writes to one Spoke's status since a moment.
func statusWrites(name string, since time.Time) (found lab.Writes) {
	GinkgoHelper()
	writes, err := hub.WritesSince(since, lab.HubUser)
	Expect(err).NotTo(HaveOccurred())
	for _, write := range writes {
		if write.Resource == "spokes/status" && write.Name == name {
			found = append(found, write)
		}
	}
	return found
}

func haveCondition(name string, status metav1.ConditionStatus, more ...types.GomegaMatcher) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(append(more, HaveField("Type", name), HaveField("Status", status))...)))
}

func beDisconnected(reason string) types.GomegaMatcher {
	return haveCondition(hubv1.ConnectedCondition, metav1.ConditionFalse, HaveField("Reason", reason))
}

func haveStreamAfter(old hubv1.Stream) types.GomegaMatcher {
	return HaveField("Stream.ID", Not(Equal(old.ID)))
}

var (
	beConnected = haveCondition(hubv1.ConnectedCondition, metav1.ConditionTrue)
	beReady     = haveCondition("Ready", metav1.ConditionTrue)
)
