package explain

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tombstone"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var mirrorKey = kinds.Key{Kind: spokev1.RegistryConfigKind, Name: "mirror"}

// scene is a hub with one policy, which needs a Secret, and one cluster that reports it as ready.
type scene struct {
	spoke  *hubv1.Spoke
	policy *hubv1.RegistryPolicy
	secret *corev1.Secret
	report *hubv1.SpokeReport
	others []client.Object

	// forbidden is the name of an object that the user may not get.
	forbidden string
	clock     *clocktesting.FakeClock
}

func inHub(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: names.HubNamespace, Name: name}
}

func newScene(g *WithT) *scene {
	s := &scene{
		spoke:  &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge", Labels: map[string]string{"region": "eu"}}},
		policy: &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: mirrorKey.Name, Generation: 1}},
		secret: &corev1.Secret{ObjectMeta: inHub("login"), Data: map[string][]byte{"password": []byte("hunter2")}},
		report: &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: "edge"}},
		clock:  clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)),
	}
	s.secret.Labels = map[string]string{hubv1.ShareLabel: "true"}
	s.policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}
	s.policy.Spec.Template.Registries = []spokev1.Registry{{Name: "example.com", Connection: spokev1.Connection{CredentialsSecretRef: &spokev1.LocalReference{Name: "login"}}}}
	s.policy.Status.ClearedGeneration = 1

	digestKey := &corev1.Secret{ObjectMeta: inHub(names.DigestKeySecret), Data: map[string][]byte{placement.DigestKeyItem: []byte("a key for the hashes of Secrets.")}}
	lease := &coordinationv1.Lease{ObjectMeta: inHub("replica"), Spec: coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(s.clock.Now()))}}
	lease.Labels = names.ReplicaLabels
	s.others = []client.Object{digestKey, lease, &appsv1.Deployment{ObjectMeta: inHub(names.Hub)}, &corev1.ConfigMap{ObjectMeta: inHub(names.HubConfigMap)}}

	action, sent := fleet.New(names.HubNamespace, digestKey, s.secret, s.policy).Catalog.Decide(mirrorKey, s.spoke, rollout.Observed{})
	g.Expect(action).To(Equal(placement.Apply))
	g.Expect(report.Fill(s.report, []*linkv1.ObjectStatus{{Key: sent.GetKey(), Hash: sent.GetHash(), State: linkv1.State_STATE_READY}})).To(Succeed())
	return s
}

func (s *scene) explain(t *testing.T, cluster string) (explanation, error) {
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, hubv1.AddToScheme)
	NewWithT(t).Expect(types.AddToScheme(scheme)).To(Succeed())
	byName := func(obj client.Object) []string { return []string{obj.GetName()} }
	builder := fake.NewClientBuilder().WithScheme(scheme).WithObjects(s.spoke, s.secret, s.report).WithObjects(s.others...).
		WithIndex(&hubv1.Spoke{}, metav1.ObjectNameField, byName).WithIndex(&hubv1.SpokeReport{}, metav1.ObjectNameField, byName).
		WithInterceptorFuncs(interceptor.Funcs{Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			if key.Name == s.forbidden {
				return apierrors.NewForbidden(corev1.Resource("secrets"), key.Name, errors.New("no"))
			}
			return c.Get(ctx, key, obj, opts...)
		}})
	if s.policy != nil {
		builder.WithObjects(s.policy)
	}
	c := builder.Build()
	read, err := fleet.ReadCluster(t.Context(), fleet.Hub{WithWatch: c, Namespace: names.HubNamespace, Liveness: &liveness.Checker{Reader: c, Now: s.clock.Now}}, cluster)
	if err != nil {
		return explanation{}, err
	}
	return explain(t.Context(), read, mirrorKey)
}

func TestExplain(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		action placement.Action
		state  health.State
		text   string
	}{
		"a cluster that has what it should":  {func(*scene) {}, "Apply", health.Ready, `(?s)yes: its labels match the clusterSelector region=eu.*Shared: +Secret/hubward-system/login`},
		"a Secret that has changed":          {func(s *scene) { s.secret.Data["password"] = []byte("hunter3") }, "Apply", health.Progressing, `Reported: +Ready`},
		"a Secret that is not shared":        {func(s *scene) { s.secret.Labels = nil }, "Keep", health.Failed, `(?s)because of the problem below.*ReferenceNotShared`},
		"a Secret that the user may not get": {func(s *scene) { s.forbidden = "login" }, "Apply", fleet.Unknown, `you may not read the Secrets or ConfigMaps in hubward-system`},
		"a suspended policy":                 {func(s *scene) { s.policy.Spec.Suspend = true }, "Keep", health.Ready, `(?s)because the policy is suspended.*Held back:`},
		"a hub whose Lease has lapsed":       {func(s *scene) { s.clock.Step(16 * time.Second) }, "Apply", fleet.Unknown, `is not running; once it does, it sends revision`},
		"a cluster that is no longer selected": {
			func(s *scene) { s.spoke.Labels["region"] = "us" }, "Withdraw", "", `no: clusterSelector wants region=eu, and the Spoke has region=us`,
		},
		"a withdrawal that the leader has not seen": {
			func(s *scene) { s.spoke.Labels, s.policy.Generation = nil, 2 }, "Keep", "", `(?s)has no label region.*leaves it until the hub's leader has seen`,
		},
		"a cluster that never had it": {func(s *scene) { s.spoke.Labels, s.report.Packed = nil, nil }, "None", "", `Reported: +Absent`},
		"a policy that has vanished":  {func(s *scene) { s.policy = nil }, "Orphan", "", `it has no Tombstone for it; see hubward prune`},
		"a policy that was deleted": {
			func(s *scene) { s.policy, s.others = nil, append(s.others, tombstone.For(mirrorKey)) }, "Withdraw", "", `because the policy was deleted`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			s := newScene(g)
			c.change(s)
			e, err := s.explain(t, "edge")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(e.Objects).To(ConsistOf(And(HaveField("Action", c.action), HaveField("State", c.state))))
			g.Expect(e.Text(output.Style{})).To(And(MatchRegexp(c.text), Not(ContainSubstring("hunter"))))
		})
	}
}

func TestExplainSaysWhatTheHubLacks(t *testing.T) {
	g := NewWithT(t)
	g.Expect(newScene(g).explain(t, "egde")).Error().To(MatchError(HavePrefix(`the hub has no Spoke "egde"`)))

	s := newScene(g)
	s.policy, s.report.Packed = nil, nil
	_, err := s.explain(t, "edge")
	g.Expect(err).To(MatchError(HavePrefix("the hub has no registrypolicy/mirror, and edge has no such object")))
}
