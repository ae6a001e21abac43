package history

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/settings"
)

// The servers here are simulated. e2e/real/recommendations has the real one.

const emptyAnswer = `{"status": "success", "data": {"resultType": "matrix", "result": []}%s}`

type pod string

func (pod) Namespace() string             { return "shop" }
func (p pod) Pattern() string             { return string(p) }
func (p pod) Owns(name string) bool       { return name == string(p) }
func (pod) Containers() int               { return 1 }
func (pod) IsForeign(_, node string) bool { return node == "elsewhere" }

func open(t *testing.T, config settings.Prometheus, secret map[string][]byte, handler http.HandlerFunc) *Reader {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config.Address = server.URL + "/prometheus"
	r := Open(t.Context(), config, func(context.Context, string) (map[string][]byte, error) { return secret, nil }, NewWindow(time.Now(), 48*time.Hour))
	t.Cleanup(r.Close)
	return r
}

func TestRequest(t *testing.T) {
	g, config := NewWithT(t), settings.Prometheus{Headers: map[string]string{"X-Scope-OrgID": "edge"}}
	config.CredentialsSecretRef.Name, config.ClusterLabel.Name, config.ClusterLabel.Value = "login", "cluster", `100%s"} or {a="`
	requests := make(chan *http.Request, 10)
	r := open(t, config, map[string][]byte{"token": []byte("secret\n")}, func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		requests <- r
		fmt.Fprintf(w, emptyAnswer, `, "warnings": ["PromQL info: metric might not be a counter"]`)
	})
	g.Expect(r.Workloads(t.Context(), []Pods{pod("a")}, true)).Error().NotTo(HaveOccurred())
	g.Expect(requests).To(HaveLen(3))
	sent := <-requests
	g.Expect(sent.URL.String()).To(Equal("/prometheus/api/v1/query_range"))
	g.Expect([]string{sent.Header.Get("Authorization"), sent.Header.Get("X-Scope-OrgID")}).To(Equal([]string{"Bearer secret", "edge"}))
	g.Expect(sent.Form.Get("query")).To(ContainSubstring(`,cluster="100%s\"} or {a=\""}`))
}

func TestFailures(t *testing.T) {
	for name, tc := range map[string]struct {
		status      int
		body, want  string
		mostQueries int
	}{
		"an outage is met once":         {503, "", "HTTP 503", 1},
		"a timeout whatever the size":   {504, "", "however small it is", maxTimeouts},
		"a login page":                  {200, "<html>", "not one of Prometheus", 1},
		"a redirect":                    {307, "", "redirected to", 1},
		"VictoriaMetrics's flag":        {200, fmt.Sprintf(emptyAnswer, `, "isPartial": true`), "partial", 1},
		"a warning":                     {200, fmt.Sprintf(emptyAnswer, `, "warnings": ["no store"]`), "partial: no store", 1},
		"a limit that no part is under": {422, `{"status": "error", "errorType": "execution", "error": "too many samples"}`, "too many samples", 21},
	} {
		t.Run(name, func(t *testing.T) {
			g, queries := NewWithT(t), make(chan struct{}, 1000)
			r := open(t, settings.Prometheus{}, nil, func(w http.ResponseWriter, _ *http.Request) {
				queries <- struct{}{}
				w.Header().Set("Location", "/login")
				w.WriteHeader(tc.status)
				fmt.Fprint(w, tc.body)
			})
			for range 2 {
				g.Expect(r.Workloads(t.Context(), []Pods{pod("a"), pod("b")}, false)).Error().To(MatchError(ContainSubstring(tc.want)))
			}
			g.Expect(len(queries)).To(BeNumerically("<=", tc.mostQueries))
		})
	}
}

func TestALimitOnSeriesSplitsTheBatchEvenWithoutPOST(t *testing.T) {
	g := NewWithT(t)
	r := open(t, settings.Prometheus{}, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if strings.Contains(r.FormValue("query"), "a|b") {
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, `{"status": "error", "errorType": "execution", "error": "the query exceeded the maximum number of series"}`)
			return
		}
		start, _ := strconv.Atoi(r.FormValue("start"))
		end, _ := strconv.Atoi(r.FormValue("end"))
		var values []string
		for at := start; at <= end; at += 300 {
			values = append(values, fmt.Sprintf(`[%d, "1"]`, at))
		}
		// Each answer has both pods, as an overlapping pattern would give.
		series := `{"metric": {"namespace": "shop", "pod": %q, "container": "app"}, "values": [` + strings.Join(values, ",") + `]}`
		fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "matrix", "result": [`+series+","+series+`]}}`, "a", "b")
	})
	workloads, err := r.Workloads(t.Context(), []Pods{pod("a"), pod("b")}, false)
	g.Expect(err).NotTo(HaveOccurred())
	for _, w := range workloads {
		g.Expect(w["app"].CPU.Total).To(And(HaveLen(576), HaveEach(1.0)))
	}
}

func TestKills(t *testing.T) {
	g := NewWithT(t)
	r := open(t, settings.Prometheus{}, nil, func(w http.ResponseWriter, r *http.Request) {
		start, _ := strconv.Atoi(r.FormValue("start"))
		series := func(pod string, from, to, value int) string {
			var values []string
			for step := from; step < to; step++ {
				values = append(values, fmt.Sprintf(`[%d, "%d"]`, start+300*step, value))
			}
			return fmt.Sprintf(`{"metric": {"namespace": "shop", "pod": %q, "container": "app"}, "values": [%s]}`, pod, strings.Join(values, ","))
		}
		var result []string
		switch query := r.FormValue("query"); {
		case strings.Contains(query, "OOMKilled"):
			result = []string{series("ancient", 0, 576, 1), series("db-0", 300, 400, 1)}
		case strings.Contains(query, "limit_bytes"):
			result = []string{series("ancient", 0, 576, 500), series("db-0", 0, 200, 4000), series("db-0", 200, 400, 1000), series("db-0", 400, 576, 2000)}
		}
		fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "matrix", "result": [%s]}}`, strings.Join(result, ","))
	})
	workloads, err := r.Workloads(t.Context(), []Pods{pod("ancient"), pod("db-0")}, true)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(workloads[0].Of("app").Kills).To(BeEmpty(), "a kill from before the window")
	g.Expect(workloads[1].Of("app").Kills).To(Equal([]Kill{{Time: r.window.Time(300), Bytes: 1000}}), "the limit at the kill")
}

// ones answers a query with a series that is 1 at each of its steps up to some time before its end.
func ones(w http.ResponseWriter, r *http.Request, before time.Duration, metrics ...string) {
	start, _ := strconv.Atoi(r.FormValue("start"))
	end, _ := strconv.Atoi(r.FormValue("end"))
	var values, series []string
	for at := start; at <= end-int(before.Seconds()); at += 300 {
		values = append(values, fmt.Sprintf(`[%d, "1"]`, at))
	}
	for _, metric := range metrics {
		series = append(series, fmt.Sprintf(`{"metric": {"namespace": "shop", "pod": "a", "container": "app", %s}, "values": [%s]}`, metric, strings.Join(values, ",")))
	}
	fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "matrix", "result": [%s]}}`, strings.Join(series, ","))
}

func TestAQueryThatTimesOutIsHalvedAndStaysSo(t *testing.T) {
	for name, timeOut := range map[string]http.HandlerFunc{
		"in Prometheus": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprint(w, `{"status": "error", "errorType": "timeout", "error": "query timed out in expression evaluation"}`)
		},
		"in a proxy":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) },
		"in the spoke": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			g, config, timeouts := NewWithT(t), settings.Prometheus{}, make(chan struct{}, 100)
			config.Timeout.Duration = 2 * time.Second
			r := open(t, config, nil, func(w http.ResponseWriter, r *http.Request) {
				start, _ := strconv.Atoi(r.FormValue("start"))
				if end, _ := strconv.Atoi(r.FormValue("end")); end-start > 24*60*60 {
					timeouts <- struct{}{}
					timeOut(w, r)
					return
				}
				ones(w, r, 0, `"node": "here"`)
			})
			workloads, err := r.Workloads(t.Context(), []Pods{pod("a")}, false)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(workloads[0]["app"].CPU.Total).To(And(HaveLen(576), HaveEach(1.0)))
			g.Expect(timeouts).To(HaveLen(1))
		})
	}
}

func TestASharedStoreIsNoticed(t *testing.T) {
	for name, tc := range map[string]struct {
		metrics []string
		ended   time.Duration
		want    string
	}{
		"by two values of a usual label": {[]string{`"k8s_cluster": "eu"`, `"k8s_cluster": "us"`}, 0, "the label k8s_cluster has the values eu, us"},
		"by a running pod":               {[]string{`"node": "elsewhere"`}, 0, "the pod shop/a has current ones"},
		"not by a past pod":              {[]string{`"node": "elsewhere"`}, time.Hour, ""},
		"not by a second scraper":        {[]string{`"cluster": "eu"`, `"job": "cadvisor"`}, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := open(t, settings.Prometheus{}, nil, func(w http.ResponseWriter, r *http.Request) { ones(w, r, tc.ended, tc.metrics...) })
			want := Succeed()
			if tc.want != "" {
				want = And(MatchError(ErrShared), MatchError(ContainSubstring(tc.want)))
			}
			_, err := r.Workloads(t.Context(), []Pods{pod("a")}, false)
			NewWithT(t).Expect(err).To(want)
		})
	}
}
