package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hubward/hubward/e2e/lab/internal/process"
	"github.com/hubward/hubward/e2e/usage"
)

// ErrNoPrometheus means that prometheus and promtool can be neither found nor
// fetched.
var ErrNoPrometheus = errors.New("this machine has no Prometheus")

// StartPrometheus backfills a real Prometheus with promtool, and returns its
// host:port on loopback. It scrapes nothing, and lives as long as the lab.
func (l *Lab) StartPrometheus(ctx context.Context, name string, history []usage.Series, flags ...string) (string, error) {
	bin, err := output(ctx, l.Source, filepath.Join(l.Source, "hack", "prometheus.sh"))
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoPrometheus, err)
	}
	dir := l.path(name)
	if err := backfill(ctx, filepath.Join(bin, "promtool"), dir, history); err != nil {
		return "", fmt.Errorf("backfilling %s: %w", name, err)
	}
	port, err := process.ReservePort()
	if err != nil {
		return "", err
	}
	context.AfterFunc(l.life, port.Release)

	log := l.path("logs", name)
	server := process.Start(l.life, process.Spec{
		LogFile: log,
		PIDFile: l.path("pids", name),
		// The flags may put TLS and a password in front of /-/ready.
		Probe: func(context.Context) bool { return hasLogged(log, "Server is ready") && accepts(port.Address()) },
		Command: func(context.Context) (*exec.Cmd, error) {
			return exec.Command(filepath.Join(bin, "prometheus"), append([]string{
				"--config.file=" + os.DevNull, "--storage.tsdb.path=" + dir, "--storage.tsdb.retention.time=100d", "--web.listen-address=" + port.Address(),
			}, flags...)...), nil
		},
	})
	l.running.Go(func() { <-server.Done() })
	return port.Address(), await(ctx, name, func(context.Context) error { return readiness(server) })
}

func backfill(ctx context.Context, promtool, dir string, history []usage.Series) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	file, err := os.Create(dir + ".openmetrics")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(usage.Write(file, history), file.Close()); err != nil {
		return err
	}
	// promtool reads the whole file for each block, so blocks are as long as can be.
	_, err = output(ctx, dir, promtool, "tsdb", "create-blocks-from", "--max-block-duration=2000h", "openmetrics", file.Name(), dir)
	return err
}

func hasLogged(log, text string) bool {
	data, _ := os.ReadFile(log)
	return strings.Contains(string(data), text)
}

func accepts(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}
