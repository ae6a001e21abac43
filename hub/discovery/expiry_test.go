package discovery

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/kube"
)

func TestTheHubCallsAContractExpiredOnlyOnceItCannotBeRunning(t *testing.T) {
	now := noon.Add(90 * time.Minute)
	party := func(connected metav1.ConditionStatus, since time.Duration) []*hubv1.Spoke {
		spoke := &hubv1.Spoke{}
		spoke.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: connected, LastTransitionTime: metav1.NewTime(now.Add(-since))}}
		return []*hubv1.Spoke{spoke}
	}
	extended := accepted()
	amend(extended, purchase(3, 2*time.Hour), noon)
	refused := extended.DeepCopy()
	kube.MarkStalled(refused, reasons.ExtensionRefused, "no")

	for name, test := range map[string]struct {
		contract *hubv1.Contract
		parties  []*hubv1.Spoke
		now      time.Time
		expired  bool
	}{
		"a party is connected":            {accepted(), party(metav1.ConditionTrue, time.Hour), now, true},
		"a party has only just come back": {accepted(), party(metav1.ConditionTrue, time.Second), now, false},
		"no party is connected":           {accepted(), party(metav1.ConditionFalse, time.Hour), now, false},
		"both are gone for good":          {accepted(), nil, now.Add(offlineGrace), true},
		"an extension has no answer":      {extended, party(metav1.ConditionTrue, time.Hour), now, false},
		"an extension was refused":        {refused, party(metav1.ConditionTrue, time.Hour), now, true},
	} {
		expired := untilExpired(test.contract, test.parties, noon, test.now) == 0
		NewWithT(t).Expect(expired).To(Equal(test.expired), name)
	}
}
