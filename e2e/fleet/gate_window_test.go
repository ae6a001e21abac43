package fleet_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

// closedWindow selects a region, and opens in about twelve hours.
func closedWindow(region string) *hubv1.MaintenanceWindow {
	return &hubv1.MaintenanceWindow{ObjectMeta: Named("nights"), Spec: hubv1.MaintenanceWindowSpec{
		ClusterSelector: *labelled("region", region), Schedule: fmt.Sprintf("0 %d * * *", (time.Now().UTC().Hour()+12)%24), Duration: lasting(time.Hour),
	}}
}

func beAtMirror(host string) types.GomegaMatcher {
	return HaveField("Spec.Registries", ConsistOf(HaveField("Mirrors", ConsistOf(HaveField("URL", "https://"+host+".example.com")))))
}

var _ = Describe("A cluster outside its maintenance window", func() {
	It("keeps what it has, but for drift, certificates, urgent changes and rollbacks", func(ctx SpecContext) {
		certificate := Create(ctx, hub, clientCertificate("nightly-client", 10))
		policy := mirrorPolicy("nightly", "eu", "us")
		policy.Spec.Template.Registries[0].Mirrors[0].ClientCertSecretRef = &spokev1.LocalReference{Name: certificate.Name}
		place(ctx, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		nights := Create(ctx, hub, closedWindow("us"))
		setMirror := func(host string, urgent bool) {
			Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) {
				p.Spec.Template.Registries[0].Mirrors[0].URL, p.Spec.Urgent = "https://"+host+".example.com", urgent
			})
		}
		renew(ctx, certificate, 20, us, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		setMirror("second", false)
		Eventually(ctx, Fetch(hub, policy)).Should(And(beUnready("ClustersWaiting", "us: its next maintenance window opens at"), haveClusters(hubv1.ClusterCount{Selected: 2, Ready: 1, Waiting: 1})))
		Expect(hubward(ctx, "", "explain", "registrypolicy/nightly", "--cluster", "us")).To(exitWith(0, "Waiting", "next maintenance window"))
		renew(ctx, certificate, 30, us, policy)
		Remove(ctx, us, configOf(policy))
		Eventually(ctx, Fetch(us, configOf(policy))).Should(beAtMirror("mirror"))

		setMirror("third", true)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		setMirror("third", false)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(hubward(ctx, "", "rollout", "undo", "registrypolicy/nightly")).To(exitWith(0, "rolled back"))
		Expect(Get(ctx, us, configOf(policy))).NotTo(beAtMirror("third"))

		By("waiting for a window that opens by the clock")
		setMirror("fourth", false)
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ClustersWaiting"))
		Edit(ctx, hub, nights, func(w *hubv1.MaintenanceWindow) {
			kathmandu := time.Now().Add(time.Minute + 3*time.Second).In(time.FixedZone("", (5*60+45)*60))
			w.Spec.Schedule, w.Spec.TimeZone = fmt.Sprintf("%d %d * * *", kathmandu.Minute(), kathmandu.Hour()), "Asia/Kathmandu"
		})
		Consistently(ctx, Fetch(us, configOf(policy))).ShouldNot(beAtMirror("fourth"))
		Eventually(ctx, Fetch(hub, policy)).WithTimeout(2 * time.Minute).Should(beReady())
	})

	It("gets the policies that it finds when it joins", func(ctx SpecContext) {
		nights := closedWindow("")
		nights.Spec.ClusterSelector = *labelled("play", "yes")
		Create(ctx, hub, nights)
		policy := play(ctx, "found", "1", nil)
		joiner := cast(ctx, "actor-1", "store")
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		revise(ctx, policy, "2", nil)
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ClustersWaiting"))
		Expect(joiner.got()).To(Equal("1"))
	})
})

var _ = DescribeTable("kubectl apply refuses a MaintenanceWindow with", func(ctx SpecContext, spec, field, fix string) {
	Expect(dryRun(ctx, hub, manifest("hub", "MaintenanceWindow", "{"+spec+"}"))).To(MatchError(And(ContainSubstring(field), ContainSubstring(fix))))
},
	Entry("an hour that no day has", `clusterSelector: {}, schedule: "0 24 * * *", duration: 1h`, "spec.schedule", "such as 0 2 * * 1-4"),
	Entry("seconds in its schedule", `clusterSelector: {}, schedule: "0 0 2 * * *", duration: 1h`, "spec.schedule", "minute, hour"),
	Entry("a duration in days", `clusterSelector: {}, schedule: "@daily", duration: 1d`, "spec.duration", "such as 3h"),
	Entry("a misspelt time zone", `clusterSelector: {}, schedule: "*/30 2-4 1,15 JAN Mon-Fri", duration: 1h, timeZone: Europe/Berln`, "spec.timeZone", "such as Europe/Berlin"),
	Entry("a bad selector", `clusterSelector: {matchLabels: {a: "b c"}}, schedule: "*/30 2-4 1,15 JAN Mon-Fri", duration: 1h, timeZone: UTC`, "spec.clusterSelector", "not a label value"),
)
