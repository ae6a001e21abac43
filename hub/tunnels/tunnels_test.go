package tunnels

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/tunnel"
)

// replicaWith starts a replica that has the tunnel of these clusters, and returns its address for peers.
func replicaWith(t *testing.T, key string, clusters ...string) string {
	g, replica := NewWithT(t), New(Options{Key: func() []byte { return []byte(key) }})
	for _, cluster := range clusters {
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { replica.ServeSpoke(w, r, cluster) }))
		t.Cleanup(gateway.Close)
		conn, err := tunnel.Open(t.Context(), gateway.Client().Transport, gateway.URL+tunnel.SessionPath)
		g.Expect(err).NotTo(HaveOccurred())
		session, err := tunnel.Listen(conn)
		g.Expect(err).NotTo(HaveOccurred())
		g.Eventually(func() bool { _, held := replica.sessions.Load(cluster); return held }, time.Minute).Should(BeTrue())
		go tunnel.Serve(t.Context(), session, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, cluster) })) //nolint:errcheck // The request fails too.
	}
	listener := listen(t)
	go replica.ServePeers(t.Context(), listener) //nolint:errcheck // The request fails too.
	return listener.Addr().String()
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { listener.Close() })
	return listener
}

func among(key string, peers ...string) *http.Client {
	connected := &hubv1.Spoke{}
	connected.Status.Access, connected.Status.Conditions = true, []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: metav1.ConditionTrue}}
	return &http.Client{Transport: New(Options{
		Spoke: func(string) *hubv1.Spoke { return connected }, Key: func() []byte { return []byte(key) }, Peers: func() []string { return peers },
	})}
}

func TestAReplicaReachesAClusterThroughThePeerThatHasIt(t *testing.T) {
	g, hanging := NewWithT(t), listen(t).Addr().String()
	client := among("key", hanging, replicaWith(t, "key", "a"), replicaWith(t, "key", "b", "c"))
	for _, cluster := range []string{"a", "b", "c"} {
		answer, err := client.Get("http://" + cluster)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(answer).To(HaveHTTPBody(cluster))
		answer.Body.Close()
	}
}

func TestAFailureSaysWhetherTheClusterOrAPeerIsToBlame(t *testing.T) {
	for cause, peer := range map[string]string{
		"the cluster a has no tunnel": replicaWith(t, "key", "b"),
		"does not have the key":       replicaWith(t, "another key", "a"),
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			NewWithT(t).Expect(among("key", peer).Get("http://a")).Error().To(MatchError(ContainSubstring(cause))) //nolint:bodyclose // There is none.
		})
	}
}
