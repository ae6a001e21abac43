package delivery

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/provider"
)

// These are stored formats.
const (
	batchPrefix = "records-"
	signingKey  = "signing-key"

	// recordAnnotation holds the signature and the record that an object was created with.
	recordAnnotation = "hubward.dev/record"
)

const (
	// batchDelay is the longest that a record waits for others to share its write.
	batchDelay = time.Second

	// maxBatchBytes bounds what it costs to take one record out of a batch.
	maxBatchBytes = 64 << 10
)

// batches stores the records of new objects after the objects, many to a Secret.
//
// Until then an object carries its record in an annotation, so that a restart finds it. Anybody
// can copy an annotation, so it is signed with a key that is in the newest batch. Storing
// the next batch replaces that key, and so ends the validity of all annotations at once.
type batches struct {
	cluster *provider.Cluster
	clock   clock.PassiveClock

	// mu is held during writes, so that nothing is signed with a key that is being replaced.
	mu sync.Mutex

	// stored has the oldest first. next has the records that only their objects carry, and may be nil.
	stored []*batch
	next   *batch
}

// batch is what one Secret should hold.
type batch struct {
	// number is in its name, and rises from each batch to the next.
	number  int64
	key     []byte
	records map[kinds.Key][]byte

	// begunAt is when it got its first record, and writtenAt when the Secret got this version.
	begunAt, writtenAt time.Time
	version            string

	// failed is true if its last write failed. That may still have taken effect.
	failed bool
}

func (b *batch) name() string { return batchPrefix + strconv.FormatInt(b.number, 10) }

func (b *batch) size() (size int) {
	for _, record := range b.records {
		size += len(record)
	}
	return size
}

func (b *batch) sign(record []byte) []byte {
	mac := hmac.New(sha256.New, b.key)
	mac.Write(record)
	return mac.Sum(nil)
}

// load takes in a Secret, and returns false if it is not a batch. It leaves out any record that is damaged.
func (bs *batches) load(secret *corev1.Secret) bool {
	number, err := strconv.ParseInt(strings.TrimPrefix(secret.Name, batchPrefix), 10, 64)
	if err != nil || !kinds.IsRecordBatch(secret) {
		return false
	}
	b := &batch{number: number, key: secret.Data[signingKey], records: map[kinds.Key][]byte{}, version: secret.ResourceVersion}
	for name, record := range secret.Data {
		if key, _, err := decodeRecord(record); err == nil && key.RecordName() == name {
			b.records[key] = record
		}
	}
	at, _ := slices.BinarySearchFunc(bs.stored, number, func(b *batch, number int64) int { return cmp.Compare(b.number, number) })
	bs.stored = slices.Insert(bs.stored, at, b)
	return true
}

// loadCarried takes in the record that an object carries, if its signature is still valid. An orphan
// has none, even if the loss of a batch has made an older key the newest.
func (bs *batches) loadCarried(key kinds.Key, obj client.Object) {
	signed, err := base64.StdEncoding.DecodeString(obj.GetAnnotations()[recordAnnotation])
	if err != nil || len(signed) < sha256.Size || !bs.canSign() || isOrphaned(obj) {
		return
	}
	signature, record := signed[:sha256.Size], signed[sha256.Size:]
	if !hmac.Equal(signature, bs.newest().sign(record)) {
		return
	}
	if of, _, err := decodeRecord(record); err == nil && of == key {
		bs.begin().records[key] = record
	}
}

// all returns the batches with the oldest first. The caller holds mu, as for the next three.
func (bs *batches) all() []*batch {
	if bs.next == nil {
		return bs.stored
	}
	return append(slices.Clip(bs.stored), bs.next)
}

func (bs *batches) newest() *batch { return bs.stored[len(bs.stored)-1] }

func (bs *batches) canSign() bool { return len(bs.stored) > 0 && len(bs.newest().key) > 0 }

func (bs *batches) begin() *batch {
	if bs.next == nil {
		bs.next = &batch{number: bs.clock.Now().UnixMilli(), key: []byte(rand.Text()), records: map[kinds.Key][]byte{}, begunAt: bs.clock.Now()}
		if len(bs.stored) > 0 {
			bs.next.number = max(bs.next.number, bs.newest().number+1)
		}
	}
	return bs.next
}

// has reports whether this is the key's record, in a Secret or on its way there.
func (bs *batches) has(key kinds.Key, record []byte) bool {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	for _, b := range slices.Backward(bs.all()) {
		if b.records[key] != nil {
			return bytes.Equal(b.records[key], record)
		}
	}
	return false
}

// add puts a record in the next batch. It writes only if that is full, or if no key is known to be the
// newest. So a cluster that refuses records gets no further objects either.
func (bs *batches) add(ctx context.Context, key kinds.Key, record []byte) error {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if next := bs.begin(); !bs.canSign() || next.failed || next.size()+len(record) > maxBatchBytes {
		if err := bs.write(ctx, next, next.records); err != nil {
			return err
		}
	}
	bs.begin().records[key] = record
	return nil
}

// annotate has an object carry its record if that is not stored yet, and removes any earlier one.
func (bs *batches) annotate(key kinds.Key, obj client.Object) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	delete(obj.GetAnnotations(), recordAnnotation)
	if bs.next != nil && bs.next.records[key] != nil {
		record := bs.next.records[key]
		obj.GetAnnotations()[recordAnnotation] = base64.StdEncoding.EncodeToString(append(bs.newest().sign(record), record...))
	}
}

// store writes the next batch if the key is in it, unless that may wait. It then returns for how long.
func (bs *batches) store(ctx context.Context, key kinds.Key, mayWait bool) (time.Duration, error) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if bs.next == nil || bs.next.records[key] == nil {
		return 0, nil
	}
	if left := batchDelay - bs.clock.Since(bs.next.begunAt); mayWait && left > 0 {
		return left, nil
	}
	return 0, bs.write(ctx, bs.next, bs.next.records)
}

// remove takes a key's record out. If that is in the next batch, storing the rest voids its annotation.
func (bs *batches) remove(ctx context.Context, key kinds.Key) error {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	for _, b := range bs.all() {
		if b.records[key] == nil {
			continue
		}
		rest := maps.Clone(b.records)
		delete(rest, key)
		// A quota on Secrets must not keep an object from being withdrawn, and its annotation goes with it.
		if err := bs.write(ctx, b, rest); b == bs.next && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err)) {
			b.records = rest
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) data(records map[kinds.Key][]byte) map[string][]byte {
	data := map[string][]byte{signingKey: b.key}
	for key, record := range records {
		data[key.RecordName()] = record
	}
	return data
}

// write makes a batch's Secret hold these records. The caller holds mu.
func (bs *batches) write(ctx context.Context, b *batch, records map[kinds.Key][]byte) error {
	// What others have added to the Secret's metadata stays.
	var cached corev1.Secret
	name := client.ObjectKey{Namespace: bs.cluster.Namespace, Name: b.name()}
	if err := bs.cluster.GetClient().Get(ctx, name, &cached); client.IgnoreNotFound(err) != nil {
		return err
	}
	marks := labels.Set{spokev1.DeliveredAsAnnotation: kinds.RecordBatches.String(), spokev1.CopyAnnotation: b.name()}
	secret := &corev1.Secret{Type: recordType, Data: b.data(records), ObjectMeta: metav1.ObjectMeta{
		Namespace: name.Namespace, Name: name.Name, Labels: cached.Labels, Annotations: labels.Merge(cached.Annotations, marks),
		Finalizers: cached.Finalizers, OwnerReferences: cached.OwnerReferences,
	}}
	// A create that has failed may have taken effect, and a stored batch may have been deleted.
	var err error
	c, operation := bs.cluster.GetClient(), "updated"
	if b == bs.next {
		if operation, err = "created", c.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
			err = c.Update(ctx, secret)
		}
	} else if err = c.Update(ctx, secret); apierrors.IsNotFound(err) {
		operation, err = "created", c.Create(ctx, secret)
	}
	if b.failed = err != nil; b.failed {
		return wrapError("writing", secret, err)
	}
	writes.WithLabelValues(operation).Inc()
	b.records, b.version, b.writtenAt = records, secret.ResourceVersion, bs.clock.Now()
	if b == bs.next {
		bs.stored, bs.next = append(bs.stored, b), nil
	}
	return nil
}

// reconcile deletes the batches that are not needed, and repairs any that was edited or deleted.
func (bs *batches) reconcile(ctx context.Context) error {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	var secrets corev1.SecretList
	if err := bs.cluster.GetClient().List(ctx, &secrets, client.InNamespace(bs.cluster.Namespace),
		client.MatchingFields{deliveredAsIndex: kinds.RecordBatches.String()}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	bs.forgetEmpty()
	unused := map[string]*corev1.Secret{}
	for i := range secrets.Items {
		if secret := &secrets.Items[i]; secret.Type == recordType && kinds.IsRecordBatch(secret) {
			unused[secret.Name] = secret
		}
	}
	var errs []error
	for _, b := range bs.all() {
		if b != bs.next {
			errs = append(errs, bs.repair(ctx, b, cmp.Or(unused[b.name()], &corev1.Secret{})))
		}
		delete(unused, b.name())
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		if err := kube.Delete(ctx, bs.cluster.GetClient(), unused[name]); err != nil {
			return err
		}
		writes.WithLabelValues("deleted").Inc()
	}
	return errors.Join(errs...)
}

// repair takes an empty Secret if the cache has none.
func (bs *batches) repair(ctx context.Context, b *batch, cached *corev1.Secret) error {
	switch version := cached.ResourceVersion; {
	case version == b.version, maps.EqualFunc(cached.Data, b.data(b.records), bytes.Equal):
		return nil
	case kube.Behind(version, b.version) && (version != "" || bs.clock.Since(b.writtenAt) < kube.StaleRetry):
		return kube.ErrStale
	default:
		return bs.write(ctx, b, b.records)
	}
}

// forgetEmpty keeps the newest batch while there is any record, or an older key would be valid again.
func (bs *batches) forgetEmpty() {
	isEmpty := func(b *batch) bool { return len(b.records) == 0 }
	if !slices.ContainsFunc(bs.all(), func(b *batch) bool { return !isEmpty(b) }) {
		bs.stored = nil
	} else if len(bs.stored) > 0 {
		newest := bs.newest()
		bs.stored = slices.DeleteFunc(bs.stored, func(b *batch) bool { return b != newest && isEmpty(b) })
	}
}
