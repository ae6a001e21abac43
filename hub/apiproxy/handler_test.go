package apiproxy

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAClusterCannotSpeakForTheHub(t *testing.T) {
	g := NewWithT(t)
	for _, code := range []int{http.StatusFound, http.StatusPermanentRedirect, http.StatusUnauthorized} {
		g.Expect(checkAnswer(&http.Response{StatusCode: code}, "edge")).To(MatchError(ContainSubstring("the cluster edge")))
	}
	for given, want := range map[string]string{"": "text/plain", "text/html; charset=utf-8": "text/plain", "application/json": "application/json"} {
		answer := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {given}, "Set-Cookie": {"session=mine"}}}
		g.Expect(checkAnswer(answer, "edge")).To(Succeed())
		g.Expect(answer.Header).To(And(HaveKeyWithValue("Content-Type", ConsistOf(want)), Not(HaveKey("Set-Cookie"))))
	}
}
