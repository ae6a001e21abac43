package starting

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

func TestOnlyAReadyAPIServerCanRefuse(t *testing.T) {
	for name, tc := range map[string]struct {
		readyz  int
		refused bool
	}{
		"it is ready":            {http.StatusOK, true},
		"a proxy hides the path": {http.StatusNotFound, true},
		"it has read no role":    {http.StatusForbidden, false},
		"it has read only some":  {http.StatusInternalServerError, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			simulated := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if req.URL.Path == "/clusters/edge/readyz" && req.Header.Get("Impersonate-User") == "" {
					w.WriteHeader(tc.readyz)
					return
				}
				w.WriteHeader(http.StatusForbidden)
			}))
			defer simulated.Close()
			config := &rest.Config{Host: simulated.URL + "/clusters/edge"}
			DoubtRefusals(config)
			config.Impersonate.UserName = "a bundle"

			err := corev1client.NewForConfigOrDie(config).Secrets("default").Delete(t.Context(), "login", metav1.DeleteOptions{})
			if tc.refused {
				g.Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
			} else {
				g.Expect(err).To(MatchError(errStarting))
			}
		})
	}
}

func TestTheDoubtEndsForAServerThatIsNeverReady(t *testing.T) {
	g := NewWithT(t)
	var ready atomic.Bool
	simulated := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer simulated.Close()
	server := &readiness{config: &rest.Config{Host: simulated.URL}}
	call := func() error {
		resp, err := doubter{http.DefaultTransport, server}.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, simulated.URL, http.NoBody))
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	server.unreadySince.Store(new(time.Now().Add(-longestStart)))
	server.recheck.Every = 1
	g.Expect(call()).To(Succeed(), "the refusal gets through")

	ready.Store(true)
	g.Expect(call()).To(Succeed())
	ready.Store(false)
	g.Expect(call()).To(MatchError(errStarting), "this is another start")
}
