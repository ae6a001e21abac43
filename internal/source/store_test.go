package source_test

import (
	"bytes"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/hubward/hubward/internal/source"
)

func newStore() (source.Store, client.Client) {
	// Only metadata is listed, and these tests make no Secret of another type.
	c := fake.NewClientBuilder().WithIndex(&corev1.Secret{}, "type", func(client.Object) []string { return []string{source.SecretType} }).Build()
	return source.Store{Writer: c, API: c, Namespace: "hub"}, c
}

func chunkOf(archive []byte, index string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "hub", Name: "source-" + source.Digest(archive)[len("sha256:"):] + "-" + index}}
}

func TestAnArchiveComesBackWhole(t *testing.T) {
	g := NewWithT(t)
	store, _ := newStore()
	for _, size := range []int{1, source.ChunkBytes, source.ChunkBytes + 1, 2 * source.ChunkBytes} {
		archive := bytes.Repeat([]byte("abcdefg"), size)[:size]
		g.Expect(store.Get(t.Context(), source.Digest(archive))).Error().To(MatchError(source.ErrMissing))
		g.Expect(store.Put(t.Context(), archive)).To(Succeed())
		g.Expect(store.Put(t.Context(), archive)).To(Succeed())
		got, err := store.Get(t.Context(), source.Digest(archive))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(bytes.Equal(got, archive)).To(BeTrue(), "%d bytes", size)
		g.Expect(store.Digests(t.Context())).To(HaveKey(source.Digest(archive)))
	}
}

func TestADamagedArchiveIsNotServed(t *testing.T) {
	g := NewWithT(t)
	store, c := newStore()
	archive := make([]byte, source.ChunkBytes+1)
	g.Expect(store.Put(t.Context(), archive)).To(Succeed())

	last := chunkOf(archive, "1")
	g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(last), last)).To(Succeed())
	g.Expect(c.Delete(t.Context(), last)).To(Succeed())
	copied := last.DeepCopy()
	copied.Name, copied.ResourceVersion = "backup-1", ""
	g.Expect(c.Create(t.Context(), copied)).To(Succeed())
	g.Expect(store.Get(t.Context(), source.Digest(archive))).Error().To(MatchError(source.ErrMissing))
	g.Expect(store.Digests(t.Context())).To(BeEmpty())

	last.ResourceVersion, last.Data = "", map[string][]byte{"chunk": []byte("x")}
	g.Expect(c.Create(t.Context(), last)).To(Succeed())
	g.Expect(store.Get(t.Context(), source.Digest(archive))).Error().To(MatchError(ContainSubstring("delete them")))
}

func TestOnlyAnArchiveThatStaysUnusedIsSwept(t *testing.T) {
	g := NewWithT(t)
	store, _ := newStore()
	a, b := source.Digest([]byte("a")), source.Digest([]byte("b"))
	g.Expect(store.Put(t.Context(), []byte("a"))).To(Succeed())
	g.Expect(store.Put(t.Context(), []byte("b"))).To(Succeed())
	sweeper, start := &source.Sweeper{Store: store, Delay: time.Hour}, time.Now()
	for _, step := range []struct {
		after       time.Duration
		inUse, left []string
		again       time.Duration
	}{
		{0, []string{a}, []string{a, b}, time.Hour},
		{50 * time.Minute, []string{a, b}, []string{a, b}, 0},
		{70 * time.Minute, []string{a}, []string{a, b}, time.Hour},
		{129 * time.Minute, []string{a}, []string{a, b}, time.Hour},
		{130 * time.Minute, []string{a}, []string{a}, 0},
	} {
		g.Expect(sweeper.Sweep(t.Context(), sets.New(step.inUse...), start.Add(step.after))).To(Equal(step.again), "after %s", step.after)
		g.Expect(store.Digests(t.Context())).To(Equal(sets.New(step.left...)), "after %s", step.after)
	}
}
