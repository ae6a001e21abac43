package history

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	jsoniter "github.com/json-iterator/go"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/hubward/hubward/spoke/recommend/sizing"
)

var (
	// ErrPartial means that samples may be missing from an answer.
	ErrPartial = errors.New("the answer from Prometheus is partial")

	errTooLarge = errors.New("the server refuses the query")
	errTimeout  = fmt.Errorf("%w or takes too long over it", errTooLarge)
)

var queries = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "hubward_prometheus_queries_total",
	Help: "Queries sent to Prometheus for recommendations.",
})

// response is decoded directly, with the decoders that promv1 registers. promv1's QueryRange copies the
// body three times, and drops isPartial.
type response struct {
	Status    string           `json:"status"`
	ErrorType promv1.ErrorType `json:"errorType"`
	Error     string           `json:"error"`
	Warnings  promv1.Warnings  `json:"warnings"`

	// IsPartial is VictoriaMetrics's. Thanos and Mimir warn.
	IsPartial bool `json:"isPartial"`

	Data struct {
		Result model.Matrix `json:"result"`
	} `json:"data"`
}

// query returns the whole answer for a part's steps, or an error.
func (r *Reader) query(ctx context.Context, expr string, p part) (model.Matrix, error) {
	if err := r.outage.Load(); err != nil {
		return nil, *err
	}
	queries.Inc()
	matrix, err := parse(r.send(ctx, url.Values{
		"query": {expr}, "step": {fmt.Sprint(sizing.Step.Seconds())},
		"start": {strconv.FormatInt(r.window.Time(p.from).Unix(), 10)}, "end": {strconv.FormatInt(r.window.Time(p.to-1).Unix(), 10)},
	}))
	if err == nil || errors.Is(err, ErrPartial) {
		r.timeouts.Store(0)
		return matrix, err
	}
	if errors.Is(err, errTimeout) && (ctx.Err() != nil || r.timeouts.Add(1) >= maxTimeouts) {
		// Not wrapped, so that the query is halved no further.
		err = errors.New(err.Error() + ", however small it is; check the server, and prometheus.timeout in the spoke chart's values")
	}
	if err = fmt.Errorf("querying Prometheus: %w", err); !errors.Is(err, errTooLarge) {
		r.outage.CompareAndSwap(nil, &err)
	}
	return nil, err
}

// send falls back to GET, for proxies that take a POST for a write.
func (r *Reader) send(ctx context.Context, form url.Values) (status int, body []byte, err error) {
	for _, method := range []string{http.MethodPost, http.MethodGet} {
		endpoint, content := r.client.URL("/api/v1/query_range", nil), form.Encode()
		if method == http.MethodGet {
			endpoint.RawQuery, content = content, ""
		}
		request, err := http.NewRequestWithContext(ctx, method, endpoint.String(), strings.NewReader(content))
		if err != nil {
			return 0, nil, err
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header["Idempotency-Key"] = nil       // So that a connection which closes while idle is retried.
		reply, data, err := r.client.Do(ctx, request) //nolint:bodyclose // The client has closed it.
		if err != nil {
			return 0, nil, err
		}
		status, body = reply.StatusCode, data
		if !slices.Contains([]int{http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented}, status) {
			break
		}
	}
	return status, body, nil
}

// parse recognises a query that is too large by its HTTP status alone, because each server words its
// limits differently. A wrong guess costs about a dozen queries.
func parse(status int, body []byte, err error) (model.Matrix, error) {
	if err != nil {
		return nil, transportError(err)
	}
	var a response
	unreadable := jsoniter.Unmarshal(body, &a) != nil
	why := strings.TrimSpace(fmt.Sprintf("HTTP %d %s %s", status, a.ErrorType, a.Error))
	switch {
	// VictoriaMetrics has no error type for it, and a proxy has only its status.
	case a.ErrorType == promv1.ErrTimeout, strings.Contains(a.Error, "maxQueryDuration"), status == http.StatusGatewayTimeout, status == http.StatusRequestTimeout:
		return nil, fmt.Errorf("%w: %s", errTimeout, why)
	case slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusUnprocessableEntity}, status):
		return nil, fmt.Errorf("%w: %s", errTooLarge, why)
	case status/100 == 4 && status != http.StatusTooManyRequests:
		return nil, errors.New(why + "; check prometheus.address and the credentials in the spoke chart's values")
	case status != http.StatusOK:
		return nil, errors.New(why)
	case unreadable || a.Status != "success" || slices.Contains(a.Data.Result, nil):
		return nil, errors.New("the answer is not one of Prometheus's API; check prometheus.address in the spoke chart's values")
	case a.IsPartial:
		return nil, ErrPartial
	}
	for _, warning := range a.Warnings {
		// Some versions put their hints on style among the warnings.
		if !strings.HasPrefix(warning, "PromQL info") {
			return nil, fmt.Errorf("%w: %s", ErrPartial, warning)
		}
	}
	return a.Data.Result, nil
}

// transportError classifies a request that got no whole answer. A smaller query does not help to connect.
func transportError(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // The URL may hold the whole query.
	}
	_, tooLong := errors.AsType[*http.MaxBytesError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case tooLong:
		return fmt.Errorf("%w: %w", errTooLarge, err)
	case os.IsTimeout(err) && (operation == nil || operation.Op != "dial"):
		return fmt.Errorf("%w: %w", errTimeout, err)
	}
	return err
}
