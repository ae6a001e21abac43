package access_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/access"
)

// grant gives a user of the hub these verbs on one cluster, and waits until that is in force.
func grant(ctx context.Context, user, cluster string, verbs ...string) {
	GinkgoHelper()
	Create(ctx, hub, &rbacv1.ClusterRole{ObjectMeta: Named("reach-" + user), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"access.hubward.dev"}, Resources: []string{"clusters/proxy"}, ResourceNames: []string{cluster}, Verbs: verbs},
	}})
	Create(ctx, hub, &rbacv1.ClusterRoleBinding{
		ObjectMeta: Named("reach-" + user), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "reach-" + user}, Subjects: []rbacv1.Subject{{Kind: "User", Name: user}},
	})
	Eventually(ctx, refusal(askVersion(cluster, user))).ShouldNot(ContainSubstring("cannot get resource"))
}

// askVersion spells out the path, since an old kubectl ignores that of a context with --raw.
func askVersion(cluster, user string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		return hub.Kubectl(ctx, "get", "--raw", "/apis/access.hubward.dev/v1alpha1/clusters/"+cluster+"/proxy/version", "--as", user)
	}
}

// send makes a request to edge as the hub's administrator. The caller closes the answer.
func send(ctx context.Context, method, path, body string, header http.Header) *http.Response {
	GinkgoHelper()
	config := access.Config(hub.Config, "edge")
	config.NextProtos = []string{"http/1.1"}
	transport, err := rest.TransportFor(config)
	Expect(err).NotTo(HaveOccurred())
	request, err := http.NewRequestWithContext(ctx, method, config.Host+path, strings.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	if header != nil {
		request.Header = header
	}
	answer, err := transport.RoundTrip(request)
	Expect(err).NotTo(HaveOccurred())
	return answer
}

var _ = Describe("Rights", func() {
	It("needs the hub's RBAC for that cluster, and then the cluster's own", func(ctx SpecContext) {
		grant(ctx, "elsewhere", "provider", "*")
		Expect(refusal(askVersion("edge", "elsewhere"))(ctx)).To(ContainSubstring(`cannot get resource "clusters/proxy"`))
		grant(ctx, "unbound", "edge", "*")
		Expect(refusal(kubectl("get pods --as unbound"))(ctx)).To(ContainSubstring(`User "hubward:unbound" cannot list resource "pods"`))
	})

	It("keeps a hub's users and groups apart from the cluster's own", func(ctx SpecContext) {
		grant(ctx, "system:kube-scheduler", "edge", "*")
		Expect(refusal(kubectl("get pods --as system:kube-scheduler"))(ctx)).To(ContainSubstring(`User "hubward:system:kube-scheduler" cannot list`))
	})

	It("takes no identity from a client's headers, and drops none that it names", func(ctx SpecContext) {
		answer := send(ctx, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}", http.Header{
			"Content-Type": {"application/json"},
			"Connection":   {"Impersonate-User, Impersonate-Group, Hubward-User, Hubward-Group, X-Remote-User, X-Remote-Group"},
			"Hubward-User": {"other"}, "Hubward-Group": {"other"}, "X-Remote-User": {"other"}, "X-Remote-Group": {"other"}, "Impersonate-Other": {"other"},
		})
		defer answer.Body.Close()
		var review authenticationv1.SelfSubjectReview
		Expect(json.NewDecoder(answer.Body).Decode(&review)).To(Succeed())
		Expect(review.Status.UserInfo.Username).To(Equal("hubward:" + lab.AdminUser))
		Expect(review.Status.UserInfo.Groups).To(ConsistOf("hubward:system:masters", "hubward:system:authenticated", "system:authenticated"))
	})

	It("refuses exec over WebSocket to a role that may only get, on either side", func(ctx SpecContext) {
		Create(ctx, edge, &rbacv1.ClusterRole{ObjectMeta: Named("get-only"), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get"}},
		}})
		grant(ctx, "hub-reader", "edge", "get")
		grant(ctx, "cluster-reader", "edge", "*")
		for user, refused := range map[string]string{"hub-reader": "clusters/proxy", "cluster-reader": "pods/exec"} {
			Eventually(ctx, kubectl("get pod shell --as-group readers --as "+user)).Should(ContainSubstring("Running"))
			answer := send(ctx, http.MethodGet, "/api/v1/namespaces/default/pods/shell/exec?command=true&stdout=true", "", http.Header{
				"Impersonate-User": {user}, "Impersonate-Group": {"readers"}, "Connection": {"Upgrade"}, "Upgrade": {"websocket"},
				"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="}, "Sec-Websocket-Protocol": {"v5.channel.k8s.io"},
			})
			Expect(answer).To(And(HaveHTTPStatus(http.StatusForbidden), HaveHTTPBody(ContainSubstring(`cannot create resource \"%s`, refused))))
			Expect(answer.Close).To(BeTrue(), "a failed upgrade ends the connection")
			answer.Body.Close()
		}
	})

	It("passes no redirect on", func(ctx SpecContext) {
		// An API server sends this to the document's present hash.
		answer := send(ctx, http.MethodGet, "/openapi/v3/api/v1?hash=outdated", "", nil)
		defer answer.Body.Close()
		Expect(answer).To(And(HaveHTTPStatus(http.StatusBadGateway), HaveHTTPBody(ContainSubstring("redirect"))))
		Expect(answer.Header).NotTo(HaveKey("Location"))
	})

	It("believes nobody who dials a replica directly", func(ctx SpecContext) {
		replica, err := hub.Hub().Replica(0).Pod()
		Expect(err).NotTo(HaveOccurred())
		direct := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
		ask := func(port, path string) (int, error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("https://", replica.Addresses[port], path), nil)
			Expect(err).NotTo(HaveOccurred())
			request.Header = http.Header{"X-Remote-User": {lab.AdminUser}, "X-Remote-Group": {"system:masters"}}
			answer, err := direct.RoundTrip(request)
			if err != nil {
				return 0, err
			}
			return answer.StatusCode, answer.Body.Close()
		}
		Expect(ask("access", access.Server("", "edge")+"/version")).To(Equal(http.StatusUnauthorized))
		Expect(ask("peer", "/edge")).Error().To(HaveOccurred())
		direct.TLSClientConfig.NextProtos = []string{"hubward-tunnel"}
		Expect(ask("gateway", "/session")).To(Equal(http.StatusForbidden))
	})
})
