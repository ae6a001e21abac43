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

// prometheusVariable may hold the path of the server to run: a prometheus with promtool beside it, or a victoria-metrics.
const prometheusVariable = "HUBWARD_PROMETHEUS"

// StartPrometheus backfills a real Prometheus with promtool, and returns its
// host:port on loopback. It scrapes nothing, and lives as long as the lab.
func (l *Lab) StartPrometheus(ctx context.Context, name string, history []usage.Series, flags ...string) (string, error) {
	program := os.Getenv(prometheusVariable)
	if strings.HasPrefix(filepath.Base(program), "victoria-metrics") {
		if len(flags) == 0 {
			return l.startVictoriaMetrics(ctx, program, name, history)
		}
		program = "" // The flags are Prometheus's.
	}
	if program == "" {
		bin, err := output(ctx, l.Source, filepath.Join(l.Source, "hack", "prometheus.sh"))
		if err != nil {
			return "", fmt.Errorf("%w: %w", ErrNoPrometheus, err)
		}
		program = filepath.Join(bin, "prometheus")
	}
	dir := l.path(name)
	if err := backfill(ctx, filepath.Join(filepath.Dir(program), "promtool"), dir, history); err != nil {
		return "", fmt.Errorf("backfilling %s: %w", name, err)
	}
	return l.startStore(ctx, name, "Server is ready", func(address string) *exec.Cmd {
		return exec.Command(program, append([]string{
			"--config.file=" + os.DevNull, "--storage.tsdb.path=" + dir, "--storage.tsdb.retention.time=100d", "--web.listen-address=" + address,
		}, flags...)...)
	})
}

// startStore runs a server on loopback, and returns its host:port once it has logged that it is ready.
func (l *Lab) startStore(ctx context.Context, name, ready string, command func(address string) *exec.Cmd) (string, error) {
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
		Probe:   func(context.Context) bool { return hasLogged(log, ready) && accepts(port.Address()) },
		Command: func(context.Context) (*exec.Cmd, error) { return command(port.Address()), nil },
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
