package verify

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/node/host"
)

func TestARedirectKeepsTheLoginOnlyForTheSameServerOverTLS(t *testing.T) {
	g := NewWithT(t)
	client, err := Probe{}.client(host.Root(t.TempDir()))
	g.Expect(err).NotTo(HaveOccurred())
	first := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://m.io/v2", nil)
	for target, want := range map[string]string{"https://m.io/b": "a login", "http://m.io/b": "", "https://sub.m.io/b": ""} {
		next := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
		next.Header.Set("Authorization", "a login")
		g.Expect(client.CheckRedirect(next, []*http.Request{first})).To(Succeed())
		g.Expect(next.Header.Get("Authorization")).To(Equal(want), target)
	}
}
