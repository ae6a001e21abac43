package feed

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAnInputHasReachedAList(t *testing.T) {
	list := &metav1.PartialObjectMetadataList{
		ListMeta: metav1.ListMeta{ResourceVersion: "100"},
		Items:    []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Name: "listed", ResourceVersion: "20"}}},
	}
	for name, tc := range map[string]struct {
		seen map[string]string
		want bool
	}{
		"when it has the same":                {map[string]string{"listed": "20"}, true},
		"when it has a later version":         {map[string]string{"listed": "110"}, true},
		"when it has an object made since":    {map[string]string{"listed": "20", "new": "101"}, true},
		"not when it is empty":                {nil, false},
		"not with an earlier version":         {map[string]string{"listed": "9"}, false},
		"not with an object that was deleted": {map[string]string{"listed": "20", "old": "100"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			in := &input{versions: map[types.NamespacedName]string{}}
			for object, version := range tc.seen {
				in.versions[types.NamespacedName{Name: object}] = version
			}
			NewWithT(t).Expect(in.reached(list)).To(Equal(tc.want))
		})
	}
}

// listing is an API server, as far as catchUp can tell.
type listing struct {
	client.Reader

	item metav1.PartialObjectMetadata
}

func (l listing) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*metav1.PartialObjectMetadataList).Items = []metav1.PartialObjectMetadata{l.item}
	return nil
}

func TestCatchingUpWaitsForALaggingCache(t *testing.T) {
	g := NewWithT(t)
	api := listing{item: metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "edited", ResourceVersion: "20"}}}
	in := &input{versions: map[types.NamespacedName]string{{Name: "edited"}: "10"}}
	done := make(chan error, 1)
	go func() { done <- in.catchUp(t.Context(), api) }()
	g.Consistently(done).ShouldNot(Receive())
	in.saw(&api.item, false)
	g.Eventually(done, 10*time.Second).Should(Receive(Succeed()))
}
