package dashboard

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestTheListOfNodesSaysWhyItIsMissing(t *testing.T) {
	for name, c := range map[string]struct {
		path             string
		code             int
		problem, message string
	}{
		"access is off":   {"/v1alpha1", http.StatusNotFound, "off", "access.enabled=true"},
		"no replica runs": {"/v1alpha1", http.StatusServiceUnavailable, "unanswered", "hubward doctor"},
		"forbidden":       {"/version", http.StatusForbidden, "forbidden", "the hub's cause"},
		"offline":         {"/version", http.StatusServiceUnavailable, "unanswered", "the hub's cause"},
	} {
		t.Run(name, func(t *testing.T) {
			hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if w.Header().Set("Content-Type", "application/json"); strings.HasSuffix(r.URL.Path, c.path) {
					w.WriteHeader(c.code)
					_ = json.NewEncoder(w).Encode(metav1.Status{
						TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(c.code), Message: "the hub's cause",
					})
				}
			}))
			defer hub.Close()
			NewWithT(t).Expect(viewNodes(t.Context(), &rest.Config{Host: hub.URL}, "edge")).To(And(
				HaveField("Nodes", BeEmpty()), HaveField("Problem", c.problem), HaveField("Message", ContainSubstring(c.message))))
		})
	}
}
