package process

import (
	"context"
	"os"
	"os/exec"
)

// Run runs a program once, with its output added to logFile, and returns its
// exit code. It kills the program when ctx ends.
func Run(ctx context.Context, cmd *exec.Cmd, logFile string) (int, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	g, err := startGroup(cmd)
	if err != nil {
		return 0, err
	}
	defer g.kill()
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-g.exited:
		return cmd.ProcessState.ExitCode(), nil
	}
}
