package tunnel

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// departed is a backend that has sent all that it had, and takes nothing more.
type departed struct{ io.Reader }

func (departed) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
func (departed) Close() error              { return nil }

func TestAReaderThatLagsAndPingsGetsTheWholeDownload(t *testing.T) {
	g, download := NewWithT(t), make([]byte, 16<<20)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { Splice(w, r, departed{bytes.NewReader(download)}) }))
	defer origin.Close()
	hop := forwardTo(t, origin)
	conn, err := Open(t.Context(), hop.Client().Transport, hop.URL)
	g.Expect(err).NotTo(HaveOccurred())
	defer conn.Close()

	var got int64
	for err == nil {
		g.Expect(conn.Write([]byte("ping"))).Error().To(Succeed())
		var n int64
		n, err = io.CopyN(io.Discard, conn, 32<<10)
		got += n
	}
	g.Expect(err).To(MatchError(io.EOF))
	g.Expect(got).To(BeEquivalentTo(len(download)))
}

func TestNothingIsSplicedUnlessBothSidesAskedForIt(t *testing.T) {
	g := NewWithT(t)
	eager := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { Splice(w, r, departed{strings.NewReader("raw")}) }))
	defer eager.Close()
	answer, err := eager.Client().Get(forwardTo(t, eager).URL)
	g.Expect(err).NotTo(HaveOccurred())
	defer answer.Body.Close()
	g.Expect(answer).To(HaveHTTPStatus(http.StatusBadGateway))

	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer plain.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, forwardTo(t, plain).URL, nil)
	g.Expect(err).NotTo(HaveOccurred())
	request.Header = upgradeHeader()
	answer, err = plain.Client().Do(request)
	g.Expect(err).NotTo(HaveOccurred())
	defer answer.Body.Close()
	g.Expect(answer).To(And(HaveHTTPStatus(http.StatusOK), HaveField("Close", true)))
}

func forwardTo(t *testing.T, origin *httptest.Server) *httptest.Server {
	hop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Forward(w, r, origin.Client().Transport, func(out *http.Request) {
			out.URL.Scheme, out.URL.Host = "http", origin.Listener.Addr().String()
		}, func(*http.Response) error { return nil })
	}))
	t.Cleanup(hop.Close)
	return hop
}
