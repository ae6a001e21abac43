package apiproxy

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/hubward/hubward/internal/settings"
)

// A hub may be taken over, so the spoke must hold these by itself.
func TestAHubGetsOnlyWhatTheOwnerAllows(t *testing.T) {
	allowed, relaying := settings.Settings{Access: settings.Access{Enabled: true}}, settings.Settings{Discovery: settings.Discovery{Relay: true}}
	admin := http.Header{"Hubward-User": {"admin"}}
	for name, c := range map[string]struct {
		settings settings.Settings
		path     string
		header   http.Header
		code     int
	}{
		"no user":                  {allowed, "/proxy/api", http.Header{"Hubward-Group": {"all"}}, http.StatusForbidden},
		"no access":                {relaying, "/proxy/api", admin, http.StatusForbidden},
		"no relay":                 {allowed, "/relay/contract", nil, http.StatusForbidden},
		"no contract":              {relaying, "/relay/contract", nil, http.StatusForbidden},
		"a path out of the server": {allowed, "/proxy/../other/api", admin, http.StatusBadRequest},
		"an identity of its own": {allowed, "/proxy/api", http.Header{
			"Hubward-User": {"admin"}, "Hubward-Group": {"system:masters"}, "Authorization": {"Bearer other"},
			"Impersonate-Group": {"system:masters"}, "Impersonate-Uid": {"0"}, "Connection": {"Impersonate-User, Hubward-Group"},
		}, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			g, got := NewWithT(t), make(chan http.Header, 1)
			server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got <- r.Header }))
			defer server.Close()
			handler, err := New(&rest.Config{Host: server.URL, BearerToken: "own", UserAgent: "spoke"}, fake.NewFakeClient(), c.settings)
			g.Expect(err).NotTo(HaveOccurred())
			request, answer := httptest.NewRequest(http.MethodGet, c.path, nil), httptest.NewRecorder()
			request.Header = c.header
			handler.ServeHTTP(answer, request)

			if g.Expect(answer.Code).To(Equal(c.code)); c.code != http.StatusOK {
				g.Expect(got).NotTo(Receive())
				return
			}
			g.Expect(got).To(Receive(And(
				HaveKeyWithValue("Authorization", ConsistOf("Bearer own")),
				HaveKeyWithValue("Impersonate-User", ConsistOf("hubward:admin")),
				HaveKeyWithValue("Impersonate-Group", ConsistOf("hubward:system:masters", "system:authenticated")),
				Not(HaveKey("Impersonate-Uid")),
			)))
		})
	}
}
