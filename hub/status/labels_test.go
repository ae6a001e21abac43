package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
)

var everywhereEU = strings.Repeat("eu", 8)

func TestTheBrakeHoldsARelabellingUntilItIsMended(t *testing.T) {
	for name, label := range map[string][2]string{"that alters the policy": {"region", "eu"}, "that withdraws it": {"member", "yes"}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *simulation) {
				s.label(label[0], "oops")
				s.pass(time.Minute)
				s.restart()
				s.pass(time.Hour)
				s.Expect(s.regions()).To(Equal(everywhereEU))
				s.Expect(s.reason()).To(Equal(reasons.RelabelHeld))
				s.Expect(s.status().HeldRelabel).To(And(HaveField("Clusters", int32(8)), HaveField("Examples", ContainElement(fmt.Sprintf("edge-0 has %s=oops (was %s)", label[0], label[1])))))

				s.setVersion("v1")
				s.finish()
				s.Expect(s.versions()+s.regions()).To(Equal(strings.Repeat("v1", 8)+everywhereEU), "an edit goes on meanwhile, by the old labels")

				s.label(label[0], label[1])
				s.pass(time.Minute)
				s.Expect(s.reason()).To(Equal(reasons.ClustersReady))
			})
		})
	}
}

func TestTheBrakeCountsLabelsOverTenMinutes(t *testing.T) {
	for pause, want := range map[time.Duration]string{3 * time.Minute: "ueueueeueueueueu", 4 * time.Minute: "ueueueueeueueueu"} {
		simulate(t, func(s *simulation) {
			for i := range 4 {
				s.label("region", "ue", i)
				s.pass(pause)
				s.restart()
			}
			s.Expect(s.regions()).To(Equal(want))

			s.label("region", "eu")
			s.pass(time.Minute)
			if pause == 3*time.Minute {
				s.Expect(s.regions()).To(Equal(everywhereEU), "to mend them needs no confirmation")
			}
		})
	}
}

func TestAConfirmationCoversOnlyTheLabelsThatItWasGivenFor(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.label("region", "us")
		s.pass(time.Minute)
		seen := s.status().HeldRelabel.ID
		s.label("region", "su", 7)
		s.pass(time.Minute)
		s.annotate(hubv1.ConfirmRelabelAnnotation, seen)
		s.pass(time.Minute)
		s.Expect(s.regions()).To(Equal(strings.Repeat("us", 7) + "eu"))

		s.label("region", "ue")
		s.pass(time.Minute)
		s.Expect(s.status().HeldRelabel.Clusters).To(BeEquivalentTo(8), "the annotation that is left behind does nothing")
		s.confirm()
		s.pass(time.Minute)
		s.Expect(s.regions()).To(Equal(strings.Repeat("ue", 8)))
		s.Expect(latestOf(s.catalog.Policy(mirrorKey)).Decisions).To(ContainElement(HaveField("Annotation", hubv1.ConfirmRelabelAnnotation)))
	})
}

func TestLabelsThatDisturbNothingPass(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.gets = func(site *member, next holding) { s.t.Errorf("%s got %v", site.name, next) }
		s.label("owner", "platform")
		s.pass(time.Minute)
		s.Expect(s.reason()).To(Equal(reasons.ClustersReady))

		s.label("member", "renamed")
		s.pass(time.Minute)
		s.editPolicy(func(p *hubv1.RegistryPolicy) { p.Spec.Placement.ClusterSelector.MatchLabels["member"] = "renamed" })
		s.pass(time.Minute)
		s.Expect(s.reason()).To(Equal(reasons.ClustersReady), "a policy that follows the labels ends its hold")
	})
}

func TestLabelsTakeNoClusterOutOfItsStageOrItsWindow(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.label("tier", "canary")
		s.pass(time.Minute)
		s.setVersion("v1")
		s.pass(time.Hour)
		s.Expect(s.versions() + s.reason()).To(Equal("v1" + strings.Repeat("v0", 7) + reasons.RelabelHeld))
	})
	simulate(t, func(s *simulation) {
		s.openHourly(4, 5, 6, 7)
		s.label("tier", "stroe", 4, 5, 6, 7)
		s.pass(time.Minute)
		s.setVersion("v1")
		s.finish()
		s.Expect(s.versions()).To(Equal("v1v1v1v1v0v0v0v0"))
	})
}

func TestClustersThatGainAPolicyDoNotDiluteTheBrake(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.label("member", "no", 4, 5, 6, 7)
		s.pass(time.Minute)
		s.confirm()
		s.editPolicy(func(p *hubv1.RegistryPolicy) { p.Spec.Brake = &hubv1.Brake{Percent: new(int32(50))} })
		s.pass(time.Minute)
		s.label("member", "yes")
		s.label("region", "ue")
		s.pass(time.Minute)
		s.Expect(s.regions()).To(HavePrefix("eueueueu"))
	})
}

func TestASecondSlipEndsNoHold(t *testing.T) {
	selectMembers := func(s *simulation, value string) {
		s.editPolicy(func(p *hubv1.RegistryPolicy) { p.Spec.Placement.ClusterSelector.MatchLabels["member"] = value })
	}
	for name, steps := range map[string][2]func(*simulation){
		"a typo in the selector": {func(s *simulation) { selectMembers(s, "yse") }, func(s *simulation) { selectMembers(s, "yes") }},
		"a deletion":             {(*simulation).deletePolicy, (*simulation).undelete},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *simulation) {
				s.label("region", "ue")
				for _, step := range steps {
					s.pass(time.Minute)
					step(s)
				}
				s.pass(time.Minute)
				s.Expect(s.regions() + s.reason()).To(Equal(everywhereEU + reasons.RelabelHeld))
			})
		})
	}
}
