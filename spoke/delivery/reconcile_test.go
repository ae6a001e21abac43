package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/provider/providertest"
)

var mirror = kinds.Key{Kind: spokev1.RegistryConfigKind, Name: "mirror"}

// fixture is a Store on a fake API server, which the test reconciles by hand.
type fixture struct {
	*WithT
	*Store

	ctx   context.Context
	api   client.Client
	clock *clocktesting.FakePassiveClock

	// updateErr, if set, is the server's answer to every update of a RegistryConfig.
	updateErr error

	// writes has the verb and kind of each create and update. failWrite, if set, may refuse one.
	// answerErr, if set, is the answer to one that takes effect.
	writes    []string
	failWrite func(client.Object) error
	answerErr error
}

func (f *fixture) write(verb string, obj client.Object, do func() error) error {
	if f.failWrite != nil {
		if err := f.failWrite(obj); err != nil {
			return err
		}
	}
	f.writes = append(f.writes, verb+" "+kube.KindOf(obj))
	return cmp.Or(do(), f.answerErr)
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{WithT: NewWithT(t), ctx: t.Context(), clock: clocktesting.NewFakePassiveClock(time.Unix(1e9, 0))}
	cl := providertest.NewCluster(providertest.NewClientBuilder().
		WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: "this-cluster"}}).
		WithIndex(&corev1.Secret{}, deliveredAsIndex, indexDeliveredAs).
		WithIndex(&corev1.ConfigMap{}, deliveredAsIndex, indexDeliveredAs).
		WithInterceptorFuncs(interceptor.Funcs{
			Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
				return f.write("create", obj, func() error { return c.Create(ctx, obj, opts...) })
			},
			Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
				config, ok := obj.(*spokev1.RegistryConfig)
				if ok && f.updateErr != nil {
					return f.updateErr
				} else if ok {
					config.Generation++
				}
				return f.write("update", obj, func() error { return c.Update(ctx, obj, opts...) })
			},
		}).Build())
	cl.Settings = settings.Settings{Hub: settings.Hub{Address: "hub.example.com:443"}, Accept: settings.Accept{Kinds: []string{"*"}, Namespaces: []string{"*"}}}
	f.Store, f.api = &Store{cluster: cl}, cl.GetClient()
	f.restart()
	return f
}

func (f *fixture) restart() {
	f.Store = newStore(f.cluster, f.clock, func(kinds.Key) {})
	f.Expect(f.load(f.ctx)).To(Succeed())
}

// send has the hub send a version of the mirror, whose registry and password it names.
func (f *fixture) send(version uint64) {
	f.Apply(&linkv1.Apply{
		Key: wire.Key(mirror), Hash: version,
		Spec:        fmt.Appendf(nil, `{"registries":[{"name":"v%d.example.com","credentialsSecretRef":{"name":"login"}}]}`, version),
		Attachments: []*linkv1.Attachment{{Kind: "Secret", Name: "login", Data: map[string][]byte{"password": fmt.Appendf(nil, "p%d", version)}}},
	})
}

func (f *fixture) reconcile() *linkv1.ObjectStatus {
	f.Expect(f.Reconcile(f.ctx, request{Request: mirror})).Error().NotTo(HaveOccurred())
	return f.Status(mirror)
}

// config returns the mirror, or nil.
func (f *fixture) config() *spokev1.RegistryConfig {
	config := &spokev1.RegistryConfig{}
	if err := f.api.Get(f.ctx, mirror.NamespacedName(), config); err != nil {
		f.Expect(err).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		return nil
	}
	return config
}

func (f *fixture) secrets() []corev1.Secret {
	var list corev1.SecretList
	f.Expect(f.api.List(f.ctx, &list)).To(Succeed())
	return list.Items
}

func (f *fixture) expectVersion(version int) {
	f.Expect(f.config().Spec.Registries).To(ConsistOf(HaveField("Name", fmt.Sprintf("v%d.example.com", version))))
	f.Expect(f.secrets()).To(ConsistOf(
		HaveField("Name", mirror.RecordName()), HaveField("Data", HaveKeyWithValue("password", fmt.Appendf(nil, "p%d", version)))))
}

func (f *fixture) markReady() {
	config, secret := f.config(), &corev1.Secret{}
	name := config.Spec.Registries[0].CredentialsSecretRef.Name
	f.Expect(f.api.Get(f.ctx, client.ObjectKey{Namespace: f.cluster.Namespace, Name: name}, secret)).To(Succeed())
	config.Status.ObservedGeneration = config.Generation
	config.Status.ObservedReferences = []spokev1.ReferenceVersion{{Kind: spokev1.SecretReference, Name: name, Version: secret.ResourceVersion}}
	kube.MarkReady(config, "Done", "done")
	f.Expect(f.api.Status().Update(f.ctx, config)).To(Succeed())
}

func haveCause(state linkv1.State, reason string) OmegaMatcher {
	return And(HaveField("State", state), HaveField("Causes", ConsistOf(HaveField("Reason", reason))))
}

func TestAnObjectIsReadyOnlyOnceItsReconcilerHasSeenThisVersion(t *testing.T) {
	f := newFixture(t)
	f.send(1)
	f.Expect(f.reconcile()).To(HaveField("State", linkv1.State_STATE_PROGRESSING))
	f.expectVersion(1)
	f.markReady()
	f.Expect(f.reconcile()).To(And(HaveField("State", linkv1.State_STATE_READY), HaveField("Hash", uint64(1))))

	f.send(2)
	f.Expect(f.reconcile()).To(And(HaveField("State", linkv1.State_STATE_PROGRESSING), HaveField("Hash", uint64(2))))
	f.expectVersion(2)
}

func TestARefusedVersionLeavesTheEarlierOneWhole(t *testing.T) {
	f := newFixture(t)
	f.send(1)
	f.reconcile()
	f.updateErr = apierrors.NewForbidden(schema.GroupResource{}, mirror.Name, errors.New("an admission rule says no"))
	f.send(2)
	f.Expect(f.Reconcile(f.ctx, request{Request: mirror})).Error().To(HaveOccurred())
	f.Expect(f.Status(mirror)).To(haveCause(linkv1.State_STATE_FAILED, reasons.WriteFailed))
	f.expectVersion(1)
}

func TestAWriteToAMissingAPIBacksOff(t *testing.T) {
	f := newFixture(t)
	f.send(1)
	f.reconcile()
	f.updateErr = apierrors.NewNotFound(schema.GroupResource{}, mirror.Name)
	f.send(2)
	f.Expect(f.Reconcile(f.ctx, request{Request: mirror})).Error().To(MatchError(f.updateErr))
	f.Expect(f.Status(mirror)).To(haveCause(linkv1.State_STATE_PROGRESSING, reasons.WriteFailed))
}

func TestADeletedObjectIsRepairedFromItsRecordAfterARestart(t *testing.T) {
	f := newFixture(t)
	f.send(1)
	f.reconcile()
	f.Expect(f.api.Delete(f.ctx, f.config())).To(Succeed())
	f.restart()
	f.Expect(f.Expects(mirror)).To(BeTrue())
	f.Expect(f.reconcile()).To(HaveField("Hash", uint64(1)))
	f.expectVersion(1)
	f.Expect(f.WaitForInventory(f.ctx)).To(Succeed())
}

func TestANewObjectThatTheCacheLacksIsNotCreatedAgainAtOnce(t *testing.T) {
	f := newFixture(t)
	f.send(1)
	f.reconcile()
	f.Expect(f.api.Delete(f.ctx, f.config())).To(Succeed())
	f.Expect(f.Reconcile(f.ctx, request{Request: mirror})).To(HaveField("RequeueAfter", kube.StaleRetry))
	f.Expect(f.config()).To(BeNil())

	f.clock.SetTime(f.clock.Now().Add(kube.StaleRetry))
	f.reconcile()
	f.expectVersion(1)
}

func TestSomebodyElsesObjectIsNeitherChangedNorWithdrawn(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.api.Create(f.ctx, &spokev1.RegistryConfig{ObjectMeta: metav1.ObjectMeta{Name: mirror.Name}})).To(Succeed())
	theirs := f.config()
	f.send(1)
	f.Expect(f.reconcile()).To(haveCause(linkv1.State_STATE_FAILED, reasons.Conflict))
	f.Withdraw(mirror, false)
	f.Expect(f.reconcile()).To(BeNil())
	f.Expect(f.config()).To(Equal(theirs))
}

func TestAWithdrawalIsDoneOnlyOnceTheNodesHaveUndoneIt(t *testing.T) {
	f := newFixture(t)
	f.send(1)
	f.reconcile()
	f.cluster.Failures.PostInEffect(sets.New(mirror))
	f.Withdraw(mirror, false)
	f.Expect(f.Expects(mirror)).To(BeFalse())
	f.Expect(f.reconcile()).To(HaveField("State", linkv1.State_STATE_PROGRESSING))
	f.Expect(f.config()).To(BeNil())
	f.Expect(f.secrets()).To(BeEmpty())

	f.cluster.Failures.PostInEffect(nil)
	f.Expect(f.reconcile()).To(BeNil())
	f.Expect(f.Keys()).To(BeEmpty())
}

func TestAWithdrawalDoesNotWaitForSomebodyElsesObject(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.api.Create(f.ctx, &spokev1.RegistryConfig{ObjectMeta: metav1.ObjectMeta{Name: mirror.Name, UID: "theirs"}})).To(Succeed())
	f.cluster.Failures.PostInEffect(sets.New(mirror))
	f.Withdraw(mirror, false)
	f.Expect(f.reconcile()).To(BeNil())
	f.Expect(f.config()).NotTo(BeNil())
}

func TestAPauseBlocksAWithdrawal(t *testing.T) {
	f := newFixture(t)
	f.send(1)
	f.reconcile()
	config := f.config()
	config.Annotations[spokev1.ManagedAnnotation] = "false"
	f.Expect(f.api.Update(f.ctx, config)).To(Succeed())
	f.Withdraw(mirror, false)
	f.Expect(f.reconcile()).To(haveCause(linkv1.State_STATE_PAUSED, reasons.WithdrawalBlocked))
	f.Expect(f.config()).NotTo(BeNil())
}

func TestAnOrphanStaysAndIsNoLongerEnforced(t *testing.T) {
	f := newFixture(t)
	f.send(1)
	f.reconcile()
	f.Keep(mirror, true)
	f.Expect(f.reconcile()).To(HaveField("Orphaned", true))
	f.Expect(isOrphaned(f.config())).To(BeTrue())

	f.Expect(f.api.Delete(f.ctx, f.config())).To(Succeed())
	f.Expect(f.reconcile()).To(BeNil())
	f.Expect(f.secrets()).To(BeEmpty())
}

func TestANewClusterHasSyncedOnceTheHubsObjectsExist(t *testing.T) {
	f, kind := newFixture(t), kinds.Named(mirror.Kind)
	f.Expect(f.HasSynced(f.ctx, kind)).To(BeFalse(), "the hub has not answered")
	f.send(1)
	f.Answered()
	f.Expect(f.HasSynced(f.ctx, kind)).To(BeFalse(), "the object is not created")
	f.Expect(f.HasSynced(f.ctx, kinds.Named(spokev1.TuningKind))).To(BeTrue())
	f.reconcile()
	f.Expect(f.HasSynced(f.ctx, kind)).To(BeTrue())

	f.restart()
	f.Expect(f.HasSynced(f.ctx, kind)).To(BeTrue(), "a cluster that has records needs no hub")
}

func TestTheReasonForProgressReachesTheHubForEveryKind(t *testing.T) {
	for _, kind := range kinds.All {
		obj := kind.New()
		kube.MarkReconciling(obj, "Warming", "it is warming up")
		NewWithT(t).Expect(summarize(kind, obj, nil)).To(haveCause(linkv1.State_STATE_PROGRESSING, "Warming"), kind.Name)
	}
}

func TestAWithdrawnFunctionIsToldWhetherItHasMoved(t *testing.T) {
	key := kinds.Key{Kind: spokev1.FunctionKind, Namespace: "default", Name: "f"}
	for moved, retired := range map[bool]string{true: "false", false: "true"} {
		f := newFixture(t)
		orphan := &spokev1.Function{ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, UID: "f", Finalizers: []string{spokev1.FunctionFinalizer},
			Labels:      map[string]string{spokev1.OrphanedLabel: "true"},
			Annotations: map[string]string{spokev1.DeliveredAsAnnotation: key.String()},
		}}
		orphan.Spec.CleanupSubscription = true
		f.Expect(f.api.Create(f.ctx, orphan)).To(Succeed())

		f.Withdraw(key, moved)
		f.Expect(f.Reconcile(f.ctx, request{Request: key})).Error().NotTo(HaveOccurred())
		f.Expect(f.api.Get(f.ctx, key.NamespacedName(), orphan)).To(Succeed())
		f.Expect(orphan.DeletionTimestamp).NotTo(BeNil())
		f.Expect(orphan.Annotations).To(HaveKeyWithValue(spokev1.RetiredAnnotation, retired))
	}
}

func TestABundleIsCreatedWithItsFinalizerAndSaysWhyThatStays(t *testing.T) {
	f, key := newFixtureInUse(t), kinds.Key{Kind: "ClusterBundle", Name: "app"}
	f.cluster.Settings.Bundles.ClusterRole = "cluster-admin"
	f.Apply(&linkv1.Apply{Key: wire.Key(key), Hash: 1, Spec: []byte(`{"targetNamespace":"app"}`)})
	f.try(key)
	f.Expect(f.writes).To(HaveExactElements("create Secret", "create ClusterBundle"), "the engine looks for the record")

	f.Withdraw(key, false)
	f.try(key)
	bundle := &spokev1.ClusterBundle{}
	f.Expect(f.api.Get(f.ctx, key.NamespacedName(), bundle)).To(Succeed())
	f.Expect(bundle.Finalizers).To(ConsistOf(spokev1.BundleFinalizer))
	down := spokev1.NodeProblem{State: spokev1.StateProgressing, Reason: reasons.EngineFailed}
	f.cluster.Failures.Post(key, failures.Entry{UID: bundle.UID, Generation: bundle.Generation, Problems: []spokev1.NodeProblem{down}})
	f.try(key)
	f.Expect(f.Status(key)).To(haveCause(linkv1.State_STATE_PROGRESSING, reasons.EngineFailed))
}
