package provider

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

func TestNobodyWaitsForTheSyncOfADisengagedCluster(t *testing.T) {
	g := NewWithT(t)
	ctx, disengage := context.WithCancel(t.Context())
	informer := scopedInformer{cache.NewSharedIndexInformer(&cache.ListWatch{}, &corev1.Secret{}, 0, nil), ctx}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{})
	g.Expect(err).NotTo(HaveOccurred())
	informerDone, handlerDone := informer.HasSyncedChecker().Done(), registration.HasSyncedChecker().Done()
	g.Consistently(handlerDone).ShouldNot(BeClosed())

	disengage()
	g.Eventually(informerDone).Should(BeClosed())
	g.Eventually(handlerDone).Should(BeClosed())
	g.Expect(informer.HasSynced() || registration.HasSynced()).To(BeFalse())
}
