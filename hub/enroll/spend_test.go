package enroll

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

func TestABatchGetsOnlyTheUsesThatAreLeft(t *testing.T) {
	g, token := NewWithT(t), tokenFor("secret", 3, "*")
	want := func(name string) *use {
		return &use{req: request{name: name, key: "key"}, secret: token.Spec.SecretSHA256}
	}
	restored := []hubv1.Spoke{{ObjectMeta: metav1.ObjectMeta{Name: "old", Annotations: map[string]string{hubv1.KeyAnnotation: "key"}}}}
	batch := []*use{want("a"), want("a"), {req: request{name: "stale"}, secret: "changed"}, want("b"), want("c"), want("old")}

	for range 2 { // as after a conflict
		grant(token, restored, batch, time.Now())
		var errs []error
		for _, u := range batch {
			errs = append(errs, u.err)
		}
		g.Expect(errs).To(HaveExactElements(
			BeNil(), BeNil(), MatchError(ContainSubstring("has just been changed")), BeNil(), MatchError(ContainSubstring("used up")), BeNil(),
		))
		g.Expect(token.Status).To(And(HaveField("Used", int32(3)), HaveField("Uses", HaveLen(3))))
	}
}
