package delivery

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var earlier = configKey("earlier")

func configKey(name string) kinds.Key { return kinds.Key{Kind: spokev1.RegistryConfigKind, Name: name} }

// newFixtureInUse has a stored record, and so a key to sign with.
func newFixtureInUse(t *testing.T) *fixture {
	f := newFixture(t)
	f.deliver(earlier, 1)
	f.settle()
	f.writes = nil
	return f
}

func registryOf(version uint64) string { return fmt.Sprintf("v%d.example.com", version) }

// deliver sends a version that needs no Secret, and reconciles it once.
func (f *fixture) deliver(key kinds.Key, version uint64) {
	f.Apply(&linkv1.Apply{Key: wire.Key(key), Hash: version, Spec: fmt.Appendf(nil, `{"registries":[{"name":%q}]}`, registryOf(version))})
	f.try(key)
}

// try reconciles a key. The test judges by what the cluster then has.
func (f *fixture) try(key kinds.Key) { _, _ = f.Reconcile(f.ctx, request{Request: key}) }

// settle lets the delays pass, and reconciles everything.
func (f *fixture) settle() {
	f.clock.SetTime(f.clock.Now().Add(batchDelay + kube.StaleRetry))
	for _, key := range append(f.Keys(), kinds.RecordBatches) {
		f.try(key)
	}
}

// version returns that of the mirror on the cluster, or zero.
func (f *fixture) version() (version uint64) {
	if config := f.config(); config != nil {
		f.Expect(fmt.Sscanf(config.Spec.Registries[0].Name, "v%d", &version)).To(Equal(1))
	}
	return version
}

func (f *fixture) editByHand() {
	config := f.config()
	config.Spec.Registries[0].Name = registryOf(99)
	f.Expect(f.api.Update(f.ctx, config)).To(Succeed())
}

func (f *fixture) deleteByHand() { f.Expect(f.api.Delete(f.ctx, f.config())).To(Succeed()) }

func (f *fixture) reportReady() {
	config := f.config()
	config.Status.ObservedGeneration = config.Generation
	kube.MarkReady(config, "Done", "done")
	f.Expect(f.api.Status().Update(f.ctx, config)).To(Succeed())
}

func TestNewObjectsTakeOneWriteEachAndShareOneForTheirRecords(t *testing.T) {
	f := newFixtureInUse(t)
	for i := range 50 {
		f.deliver(configKey(fmt.Sprint("new-", i)), 1)
	}
	f.Expect(f.writes).To(Equal(slices.Repeat([]string{"create RegistryConfig"}, 50)))
	f.Expect(f.Reconcile(f.ctx, request{Request: configKey("new-0")})).To(HaveField("RequeueAfter", batchDelay))
	f.settle()
	f.Expect(f.writes[50:]).To(ConsistOf("create Secret"))

	f.Expect(f.api.DeleteAllOf(f.ctx, &spokev1.RegistryConfig{})).To(Succeed())
	f.restart()
	f.settle()
	f.Expect(kinds.Named(mirror.Kind).List(f.ctx, f.api)).To(HaveLen(51))
}

func TestABatchStaysSmall(t *testing.T) {
	f := newFixtureInUse(t)
	for i := range 30 {
		key := configKey(fmt.Sprint("new-", i))
		f.Apply(&linkv1.Apply{Key: wire.Key(key), Hash: 1, Spec: fmt.Appendf(nil, `{"registries":[{"name":%q}]}`, strings.Repeat("r", 5000))})
		f.try(key)
	}
	f.settle()
	f.Expect(f.batches.stored).To(HaveLen(4))
	for _, b := range f.batches.stored {
		f.Expect(b.size()).To(BeNumerically("<=", maxBatchBytes))
	}
}

func TestARecordWithASecretIsNeverOnTheObject(t *testing.T) {
	f := newFixtureInUse(t)
	f.send(1)
	f.reconcile()
	f.Expect(f.config().Annotations).NotTo(HaveKey(recordAnnotation))
	f.Expect(f.secrets()).To(ContainElement(HaveField("Name", mirror.RecordName())))
}

func TestTheHubHearsOfReadyOnlyOnceTheRecordIsStored(t *testing.T) {
	f := newFixtureInUse(t)
	f.deliver(mirror, 1)
	f.reportReady()
	f.failWrite = func(obj client.Object) error {
		return apierrors.NewForbidden(schema.GroupResource{}, obj.GetName(), errors.New("exceeded quota"))
	}
	f.Expect(f.Reconcile(f.ctx, request{Request: mirror})).Error().To(HaveOccurred())
	f.Expect(f.Status(mirror)).To(haveCause(linkv1.State_STATE_FAILED, reasons.WriteFailed))

	f.failWrite = nil
	f.Expect(f.reconcile()).To(HaveField("State", linkv1.State_STATE_READY))
	f.deleteByHand()
	f.restart()
	f.reconcile()
	f.Expect(f.version()).To(BeEquivalentTo(1))
}

func TestAnObjectThatIsEditedBeforeItsRecordIsStoredIsRepairedAfterACrash(t *testing.T) {
	f := newFixtureInUse(t)
	f.deliver(mirror, 1)
	for range 2 {
		f.editByHand()
		f.restart()
		f.Expect(f.reconcile()).To(HaveField("Hash", uint64(1)))
		f.Expect(f.version()).To(BeEquivalentTo(1))
	}
	f.Expect(f.writes).NotTo(ContainElement("create Secret"))
}

func TestAnObjectThatIsDeletedBeforeItsRecordIsStored(t *testing.T) {
	f := newFixtureInUse(t)
	f.deliver(mirror, 1)
	f.deleteByHand()
	f.settle()
	f.Expect(f.version()).To(BeEquivalentTo(1), "a running spoke repairs it")

	f = newFixtureInUse(t)
	f.deliver(mirror, 1)
	f.deleteByHand()
	f.restart()
	f.Expect(f.Keys()).To(ConsistOf(earlier), "after a crash the inventory lacks it, so the hub sends it again")
}

func TestACarriedRecordCountsOnlyWhereAndWhileItWasMeantTo(t *testing.T) {
	for name, change := range map[string]func(*fixture, *spokev1.RegistryConfig){
		"under another name": func(_ *fixture, saved *spokev1.RegistryConfig) {
			saved.Name, saved.Annotations[spokev1.DeliveredAsAnnotation] = "copy", configKey("copy").String()
		},
		"with another spec in it": func(f *fixture, saved *spokev1.RegistryConfig) {
			f.deleteByHand()
			signed, err := base64.StdEncoding.DecodeString(saved.Annotations[recordAnnotation])
			f.Expect(err).NotTo(HaveOccurred())
			saved.Annotations[recordAnnotation] = base64.StdEncoding.EncodeToString([]byte(strings.Replace(string(signed), registryOf(1), registryOf(2), 1)))
		},
		"on another cluster": func(f *fixture, _ *spokev1.RegistryConfig) {
			other := newFixtureInUse(t)
			f.Store, f.api = other.Store, other.api
		},
		"after a withdrawal": func(f *fixture, _ *spokev1.RegistryConfig) {
			f.Withdraw(mirror, false)
			f.reconcile()
		},
		"after it was stored and then withdrawn": func(f *fixture, _ *spokev1.RegistryConfig) {
			f.settle()
			f.Withdraw(mirror, false)
			f.settle()
		},
		"after it was orphaned": func(f *fixture, _ *spokev1.RegistryConfig) {
			f.Keep(mirror, true)
			f.reconcile()
			f.deleteByHand()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureInUse(t)
			f.deliver(mirror, 1)
			saved := f.config()
			f.Expect(saved.Annotations).To(HaveKey(recordAnnotation))
			change(f, saved)
			saved.ResourceVersion = ""
			f.Expect(f.api.Create(f.ctx, saved)).To(Succeed())
			f.restart()
			f.Expect(f.Expects(configKey(saved.Name))).To(BeFalse())
		})
	}
}

// The process dies at each write in turn, before or after that takes effect. The hub is then gone,
// and somebody edits or deletes the object.
func TestACrashAtAnyWriteNeverTakesAnObjectBack(t *testing.T) {
	errCrash := errors.New("the process has died")
	for _, stored := range []bool{false, true} {
		for _, lands := range []bool{false, true} {
			for _, deleted := range []bool{false, true} {
				for crashAt, crashed := 1, true; crashed; crashAt++ {
					f, left, wasReady := newFixture(t), crashAt, false
					f.failWrite = func(client.Object) error {
						if left--; left < 0 || (left == 0 && !lands) {
							return errCrash
						}
						return nil
					}
					f.deliver(mirror, 1)
					if stored && left > 0 {
						f.reportReady()
						f.try(mirror)
						wasReady = f.Status(mirror).GetState() == linkv1.State_STATE_READY
					}
					f.deliver(mirror, 2)
					f.settle()
					crashed, f.failWrite = left <= 0, nil

					had, when := f.version(), fmt.Sprintf("write %d, stored %t, lands %t, deleted %t", crashAt, stored, lands, deleted)
					if had > 0 && deleted {
						f.deleteByHand()
					} else if had > 0 {
						f.editByHand()
					}
					f.restart()
					f.settle()
					if f.version() == 0 {
						f.Expect(wasReady || had == 2 || (had > 0 && !deleted)).To(BeFalse(), when)
						f.Expect(f.Keys()).To(BeEmpty(), when)
					} else {
						f.Expect(f.version()).To(And(BeNumerically(">=", had), BeNumerically("<=", 2), Equal(f.Status(mirror).GetHash())), when)
					}
				}
			}
		}
	}
}

func TestABatchWhoseWriteFailedButTookEffectLosesAWithdrawnRecord(t *testing.T) {
	f := newFixtureInUse(t)
	f.deliver(mirror, 1)
	f.answerErr = context.DeadlineExceeded
	f.settle()
	f.answerErr = nil
	f.Withdraw(mirror, false)
	f.Expect(f.reconcile()).To(BeNil())
	f.restart()
	f.Expect(f.Keys()).To(ConsistOf(earlier))
}

func TestAChangeLeavesNoOlderRecordInABatch(t *testing.T) {
	f := newFixtureInUse(t)
	f.deliver(mirror, 1)
	f.settle()
	f.deliver(mirror, 2)
	f.Expect(f.config().Annotations).NotTo(HaveKey(recordAnnotation))
	f.Expect(f.api.Delete(f.ctx, f.begin(mirror).emptyRecord())).To(Succeed())
	f.restart()
	f.Expect(f.reconcile()).To(HaveField("Hash", uint64(0)))
	f.Expect(f.version()).To(BeEquivalentTo(2))
}

func TestBatchesAreRepairedAndGoWithTheirLastRecord(t *testing.T) {
	f := newFixtureInUse(t)
	batch := f.secrets()[0]
	saved := batch.DeepCopy()
	saved.Name, saved.ResourceVersion = batchPrefix+"1", ""
	f.Expect(f.api.Create(f.ctx, saved)).To(Succeed())

	edited := batch.DeepCopy()
	edited.Labels, edited.Data = map[string]string{"backup": "yes"}, nil
	f.Expect(f.api.Update(f.ctx, edited)).To(Succeed())
	f.settle()
	f.Expect(f.secrets()).To(ContainElement(And(HaveField("Name", batch.Name), HaveField("Data", batch.Data), HaveField("Labels", edited.Labels))))
	f.Expect(f.api.Delete(f.ctx, edited)).To(Succeed())
	f.settle()
	f.Expect(f.secrets()).To(ContainElement(And(HaveField("Name", batch.Name), HaveField("Data", batch.Data))))

	f.Withdraw(earlier, false)
	f.settle()
	f.restart()
	f.Expect(f.Keys()).To(BeEmpty())
	f.Expect(f.secrets()).To(ConsistOf(HaveField("Name", saved.Name)), "a copy is its maker's")
}

func TestAClusterWithoutAHubDropsItsBatches(t *testing.T) {
	f := newFixtureInUse(t)
	f.cluster.Settings.Hub.Address = ""
	f.restart()
	f.settle()
	f.Expect(f.Expects(earlier)).To(BeFalse())
	f.Expect(f.secrets()).To(BeEmpty())
}

func TestARecordOfFormatVersion1IsUsedAsItIs(t *testing.T) {
	f := newFixture(t)
	spec := `{"registries":[{"name":"v7.example.com"}]}`
	f.Expect(f.api.Create(f.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: f.cluster.Namespace, Name: mirror.RecordName(),
			Labels: map[string]string{"hubward.dev/delivered": "true"}, Annotations: map[string]string{"hubward.dev/delivered-as": "RegistryConfig/mirror"},
		},
		Type: "hubward.dev/record",
		Data: map[string][]byte{"apply": []byte("\n\x18\n\x0eRegistryConfig\x1a\x06mirror\x11\x07\x00\x00\x00\x00\x00\x00\x00\x1a\x2a" + spec)},
	})).To(Succeed())
	f.writes = nil
	f.restart()
	f.settle()
	f.Expect(f.Status(mirror)).To(HaveField("Hash", uint64(7)))
	f.Expect(f.version()).To(BeEquivalentTo(7))
	f.Expect(f.writes).To(ConsistOf("create RegistryConfig"))
}

func TestAClusterThatRefusesSecretsCanWithdrawWhatItHasAndGetsNoMore(t *testing.T) {
	f := newFixtureInUse(t)
	f.failWrite = func(obj client.Object) error {
		if _, isSecret := obj.(*corev1.Secret); isSecret {
			return apierrors.NewForbidden(schema.GroupResource{}, obj.GetName(), errors.New("exceeded quota"))
		}
		return nil
	}
	f.deliver(mirror, 1)
	f.settle()
	f.Expect(f.Status(mirror)).To(haveCause(linkv1.State_STATE_FAILED, reasons.WriteFailed))

	f.deliver(configKey("later"), 1)
	f.Withdraw(mirror, false)
	f.settle()
	f.Expect(kinds.Named(mirror.Kind).List(f.ctx, f.api)).To(ConsistOf(HaveField("GetName()", earlier.Name)))
}

func TestAnOrphanGetsNoRecordBackWhenTheNewestBatchIsLost(t *testing.T) {
	f := newFixtureInUse(t)
	f.deliver(mirror, 1)
	f.Keep(mirror, true)
	f.settle()
	f.editByHand()
	f.Expect(f.api.Delete(f.ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster.Namespace, Name: f.batches.newest().name()}})).To(Succeed())
	f.restart()
	f.settle()
	f.Expect(f.version()).To(BeEquivalentTo(99))
}
