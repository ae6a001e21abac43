package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/cli/fleet"
)

func TestGuard(t *testing.T) {
	handler := guard("SECRET", routes(nil, func() *snapshot { return &snapshot{model: fleet.New("hub")} }))
	for _, c := range []struct {
		method, host, path string
		want               int
	}{
		{"GET", "127.0.0.1:8080", "/SECRET/", http.StatusOK},
		{"GET", "localhost:9", "/SECRET/main.js", http.StatusOK},
		{"GET", "[::1]:8080", "/SECRET/api/clusters/edge-1", http.StatusOK},
		{"GET", "localhost", "/SECRET", http.StatusFound},
		{"GET", "localhost", "/SECRET/nothing", http.StatusNotFound},
		{"GET", "example.com:8080", "/SECRET/", http.StatusForbidden},
		{"GET", "localhost.example.com", "/SECRET/", http.StatusForbidden},
		{"GET", "", "/SECRET/", http.StatusForbidden},
		{"GET", "localhost", "/", http.StatusForbidden},
		{"GET", "localhost", "/api/events", http.StatusForbidden},
		{"GET", "localhost", "/SECRETS/", http.StatusForbidden},
		{"GET", "localhost", "/SECRE/", http.StatusForbidden},
		{"POST", "localhost", "/SECRET/", http.StatusMethodNotAllowed},
		{"DELETE", "localhost", "/SECRET/api/clusters/edge-1", http.StatusMethodNotAllowed},
	} {
		t.Run(c.method+" "+c.host+c.path, func(t *testing.T) {
			g, answer, request := NewWithT(t), httptest.NewRecorder(), httptest.NewRequest(c.method, c.path, nil)
			request.Host = c.host
			handler.ServeHTTP(answer, request)
			g.Expect(answer).To(HaveHTTPStatus(c.want))
			g.Expect(answer).To(HaveHTTPHeaderWithValue("Content-Security-Policy", HavePrefix("default-src 'none';")))
			if c.want >= http.StatusBadRequest {
				g.Expect(answer.Body.String()).NotTo(ContainSubstring("SECRET"))
			}
		})
	}
}

func TestThePlainAddressSaysWhatToOpen(t *testing.T) {
	answer := httptest.NewRecorder()
	guard("SECRET", http.NotFoundHandler()).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://127.0.0.1:8080/", nil))
	NewWithT(t).Expect(answer).To(HaveHTTPBody(ContainSubstring(`Open the whole address that "hubward ui" printed`)))
}

func TestThePageParsesNoMarkupAndNamesNoOtherSite(t *testing.T) {
	g := NewWithT(t)
	svgNamespace := regexp.MustCompile(`xmlns="[^"]*"`)
	files := 0
	g.Expect(fs.WalkDir(embedded, "web", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files++
		content, err := embedded.ReadFile(path)
		g.Expect(svgNamespace.ReplaceAllString(string(content), "")).NotTo(MatchRegexp(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|https?://`), path)
		return err
	})).To(Succeed())
	g.Expect(files).To(BeNumerically(">", 20))
}
