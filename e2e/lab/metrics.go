package lab

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics are the samples of one scrape.
type Metrics model.Vector

// Sum adds up the samples of a metric that have all the labels, which are given
// as a name and a value in turn. It fails if the metric has no sample at all, so
// that a misspelt name does not read as zero.
func (m Metrics) Sum(name string, labels ...string) (float64, error) {
	sum, found := 0.0, false
	for _, sample := range m {
		matches := string(sample.Metric[model.MetricNameLabel]) == name
		found = found || matches
		for i := 0; i+1 < len(labels); i += 2 {
			matches = matches && string(sample.Metric[model.LabelName(labels[i])]) == labels[i+1]
		}
		if matches {
			sum += float64(sample.Value)
		}
	}
	if !found {
		return 0, fmt.Errorf("there is no metric %s", name)
	}
	return sum, nil
}

// Metrics scrapes each of the workload's processes that is running.
func (w Workload) Metrics(ctx context.Context) (Metrics, error) {
	var all Metrics
	for _, pod := range w.pods() {
		if pod.Status().PID == 0 {
			continue
		}
		samples, err := scrape(ctx, "http://"+pod.Addresses()["metrics"]+"/metrics")
		if err != nil {
			return nil, fmt.Errorf("scraping %s on %s: %w", pod.Object.Name, w.cluster.Name, err)
		}
		all = append(all, samples...)
	}
	return all, nil
}

func scrape(ctx context.Context, url string) (model.Vector, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return nil, err
	}
	return expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
}
