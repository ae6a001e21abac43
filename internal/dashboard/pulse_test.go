package dashboard

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPulse(t *testing.T) {
	g, start, changes := NewWithT(t), time.Now(), 0
	p := &pulse{changed: func() { changes++ }}
	at := func(seconds int, err error, versions ...string) beat {
		var leases []coordinationv1.Lease
		for _, version := range versions {
			leases = append(leases, coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}})
		}
		p.record(leases, err, start.Add(time.Duration(seconds)*time.Second))
		return p.state()
	}

	g.Expect(at(0, nil, "1", "2").noReplica).To(BeFalse())
	g.Expect(at(40, nil, "1", "3").noReplica).To(BeFalse(), "one replica is enough")
	g.Expect(changes).To(BeZero())
	g.Expect(at(80, nil, "1", "3").noReplica).To(BeTrue())
	g.Expect(at(90, context.DeadlineExceeded)).To(Equal(beat{err: context.DeadlineExceeded, answeredAt: start.Add(80 * time.Second)}))
	g.Expect(at(200, nil, "1", "3").noReplica).To(BeFalse(), "nobody could renew during the outage")
	g.Expect(at(210, nil).noReplica).To(BeTrue())
	g.Expect(changes).To(Equal(4))

	refused := apierrors.NewForbidden(coordinationv1.Resource("leases"), "", errors.New("no rights"))
	g.Expect(at(220, refused)).To(Equal(beat{answeredAt: start.Add(220 * time.Second)}))
	g.Expect(at(230, apierrors.NewUnauthorized("expired")).err).To(HaveOccurred())
}
