package lab

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os/exec"

	"github.com/hubward/hubward/e2e/usage"
)

// startVictoriaMetrics is StartPrometheus for a single-node VictoriaMetrics, which imports its history once it runs.
func (l *Lab) startVictoriaMetrics(ctx context.Context, program, name string, history []usage.Series) (string, error) {
	address, err := l.startStore(ctx, name, "started VictoriaMetrics", func(address string) *exec.Cmd {
		return exec.Command(program, "-storageDataPath="+l.path(name), "-retentionPeriod=100d", "-httpListenAddr="+address)
	})
	if err != nil {
		return "", err
	}
	var series bytes.Buffer
	if err := usage.Write(&series, history); err != nil {
		return "", err
	}
	// The import leaves the buffer empty for the flush, which makes the samples visible.
	for _, path := range []string{"/api/v1/import/prometheus", "/internal/force_flush"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+path, &series)
		if err != nil {
			return "", err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", fmt.Errorf("backfilling %s: %w", name, err)
		}
		if response.Body.Close(); response.StatusCode/100 != 2 {
			return "", fmt.Errorf("backfilling %s: %s answers %s", name, path, response.Status)
		}
	}
	return address, nil
}
