package access

import (
	"net/http"
	"net/url"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestAPathLeadsToTheClusterThatTheHubHasAuthorized(t *testing.T) {
	const root = "/apis/access.hubward.dev/v1alpha1"
	authorizer := request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}
	for path, want := range map[string]string{
		"/clusters/a/proxy":                     "/",
		"/clusters/a/proxy/api/v1/":             "/api/v1/",
		"/clusters/a/proxy/../../b/proxy/api":   "/../../b/proxy/api",
		"/clusters/namespaces/proxy/api":        "/api",
		"/clusters/a":                           "",
		"/clusters/a/proxying":                  "",
		"/clusters//proxy/api":                  "",
		"/clusters/a/../b/proxy":                "",
		"/watch/clusters/a/proxy":               "",
		"/namespaces/mine/clusters/a/proxy/api": "",
	} {
		g := NewWithT(t)
		cluster, rest, ok := SplitPath(root + path)
		if g.Expect(ok).To(Equal(want != ""), path); ok {
			g.Expect(rest).To(Equal(want))
			g.Expect(authorizer.NewRequestInfo(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: root + path}})).To(
				And(HaveField("Resource", Resource), HaveField("Subresource", Subresource), HaveField("Name", cluster), HaveField("Namespace", "")), path)
		}
	}
}

func TestNoCredentialOrIdentityIsPassedOn(t *testing.T) {
	header := http.Header{"Accept": {"*/*"}, "Audit-Id": {"1"}}
	for _, name := range []string{"Authorization", "Cookie", "Impersonate-User", "impersonate-extra-scopes", "X-Remote-Group", UserHeader, GroupHeader} {
		header[name] = []string{"x"}
	}
	DropIdentity(header)
	NewWithT(t).Expect(header).To(Equal(http.Header{"Accept": {"*/*"}, "Audit-Id": {"1"}}))
}
