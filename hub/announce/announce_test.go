package announce

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/limit"
)

func TestAThousandSpokesMakeFewEventsAndDrownNoOther(t *testing.T) {
	g, sink := NewWithT(t), events.NewFakeRecorder(2000)
	recorder := NewRecorder(sink)
	recorder.budgets = limit.NewRates(0, eventBurst)
	for i := range 1000 {
		recorder.Record(&hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}}, Connected, "")
	}
	g.Expect(sink.Events).To(HaveLen(eventBurst))

	sink.Events = make(chan string, 1000)
	for range 1000 {
		recorder.Record(&hubv1.Spoke{}, Refused, "100%\x1b[2J")
	}
	g.Expect(sink.Events).To(Receive(Equal("Warning Refused 100% [2J")))
	g.Expect(sink.Events).To(BeEmpty())
}
