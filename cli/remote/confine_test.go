package remote

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/hubward/hubward/internal/access"
)

func TestAQuestionStaysWithinItsClusterAndItsSize(t *testing.T) {
	g := NewWithT(t)
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 600)) }))
	defer hub.Close()
	config := access.Config(&rest.Config{Host: hub.URL}, "edge")
	limits, err := newConfinement(t.Context(), config)
	g.Expect(err).NotTo(HaveOccurred())
	limits.left.Store(1000)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return confined{limits, next} })

	g.Expect(get(t.Context(), config, "../../other/proxy/api")).To(MatchError(ContainSubstring("outside its own API")))
	g.Expect(get(t.Context(), config, "/api")).To(Succeed())
	g.Expect(get(t.Context(), config, "/api")).To(MatchError(errTooLarge), "all answers count together")
}
