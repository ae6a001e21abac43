package failures

import (
	"errors"
	"fmt"
	"testing"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

var errDenied = apierrors.NewForbidden(schema.GroupResource{}, "x", errors.New("denied"))

func TestOnlyARefusalCountsAsFailed(t *testing.T) {
	terminating := apierrors.NewForbidden(schema.GroupResource{}, "x", errors.New("going"))
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	for err, want := range map[error]spokev1.State{
		fmt.Errorf("writing: %w", errDenied):           spokev1.StateFailed,
		apierrors.NewRequestEntityTooLargeError("big"): spokev1.StateFailed,
		apierrors.NewServiceUnavailable("restarting"):  spokev1.StateProgressing,
		terminating: spokev1.StateProgressing,
	} {
		NewWithT(t).Expect(Of(err).State).To(Equal(want), err.Error())
	}
}

func TestAMessageDoesNotFollowAPortNumber(t *testing.T) {
	g, f := NewWithT(t), &spokev1.Function{}
	first := Message(f, "Ready", errors.New("read tcp :4001: reset"))
	conditions.MarkFalse(f, "Ready", reasons.WriteFailed, "%s", first)
	g.Expect(Message(f, "Ready", errors.New("read tcp :53122: reset"))).To(Equal(first))
	g.Expect(Message(f, "Ready", errDenied)).To(ContainSubstring("denied"))
}

func TestAFailureSaysNothingOfAnotherGenerationOrOfANamesake(t *testing.T) {
	var (
		g       = NewWithT(t)
		board   Board
		heard   int
		key     = kinds.Key{Kind: spokev1.TuningKind, Name: "tuned"}
		failing = &metav1.ObjectMeta{UID: "first", Generation: 1}
	)
	board.Post(key, EntryOf(failing, errDenied))
	board.Follow(func(kinds.Key) { heard++ })
	board.Post(key, EntryOf(failing, errDenied))
	g.Expect(heard).To(Equal(1), "the same failure is no news")
	g.Expect(board.Reconciling(key, failing)).To(HaveLen(1))
	g.Expect(board.Reconciling(key, &metav1.ObjectMeta{UID: "first", Generation: 2})).To(BeEmpty())
	g.Expect(board.Removing(key)).To(BeEmpty())

	board.Post(key, EntryOf(nil, errDenied))
	g.Expect(board.Reconciling(key, &metav1.ObjectMeta{UID: "second", Generation: 1})).To(BeEmpty())
	board.PostKind(spokev1.RegistryConfigKind, nil)
	g.Expect(board.Removing(key)).To(HaveLen(1))
	board.PostKind(key.Kind, nil)
	g.Expect(board.Removing(key)).To(BeEmpty())
	g.Expect(heard).To(Equal(3))
}
