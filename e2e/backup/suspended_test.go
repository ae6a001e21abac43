package backup_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

var _ = Describe("A hub that is restored with its policies suspended", func() {
	const (
		edited   sysctl = "vm.swappiness"
		remade   sysctl = "vm.dirty_ratio"
		frozen   sysctl = "vm.overcommit_ratio"
		unwanted sysctl = "vm.vfs_cache_pressure"
	)

	It("changes nothing on a fleet that has moved on, until it is resumed", func(ctx SpecContext) {
		here := newDesk()
		for _, policy := range []sysctl{edited, remade, frozen, unwanted} {
			policy.set(ctx, "11")
		}
		remade.remove(ctx)
		frozen.edit(ctx, func(p *hubv1.TuningPolicy) { p.Spec.Suspend = true })
		here.follow(ctx, "Backup")
		edited.set(ctx, "12")
		remade.set(ctx, "12")

		lost := time.Now()
		loseHub(ctx)
		here.follow(ctx, "Restore with policies suspended")
		Expect(hub.WaitConnected(ctx, edge.Name)).To(Succeed())
		Eventually(ctx, reason(edited.policy())).Should(Equal("Suspended"))
		Expect(onHub(ctx, edited.policy()).Status.Clusters.Waiting).To(BeEquivalentTo(1))
		Eventually(ctx, remade.onSpoke).Should(Equal("orphaned"))
		Consistently(written, time.Second).WithArguments(lost).Should(ConsistOf("tunings/" + remade.name()))

		unwanted.remove(ctx)
		here.follow(ctx, "Resume")
		Eventually(edited.onNode).Should(Equal("11"))
		Eventually(ctx, remade.onSpoke).Should(Equal("absent"))
		Expect(onHub(ctx, frozen.policy()).Spec.Suspend).To(BeTrue())
	}, SpecTimeout(10*time.Minute))
})
