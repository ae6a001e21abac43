package tour

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	// patience bounds a step that waits for the fleet.
	patience       = 2 * time.Minute
	progressPeriod = 3 * time.Second
)

// stage prints steps and runs them. After the first failure it does nothing, so
// that a tour reads as a script, and checks err once.
type stage struct {
	ctx context.Context
	out io.Writer
	// dir and env are the commands'.
	dir string
	env []string

	chapters int
	err      error
}

func (s *stage) chapter(title string) {
	s.chapters++
	s.say("\n== %d. %s", s.chapters, title)
}

func (s *stage) say(format string, args ...any) {
	if s.err == nil {
		fmt.Fprintf(s.out, format+"\n", args...)
	}
}

// do runs work, and shows signs of life while that takes a while.
func (s *stage) do(work func(context.Context) error) {
	if s.err != nil {
		return
	}
	done := make(chan error)
	go func() { done <- work(s.ctx) }()
	ticker := time.NewTicker(progressPeriod)
	defer ticker.Stop()
	for began := time.Now(); ; {
		select {
		case s.err = <-done:
			return
		case <-ticker.C:
			s.say("  (waiting, %s)", time.Since(began).Round(time.Second))
		}
	}
}

// run prints a shell command, runs it, and prints and returns its output.
func (s *stage) run(command string) string {
	return s.show(command, func(ctx context.Context) (string, error) { return s.shell(ctx, command) })
}

// runUntil is run, but repeats the command until it prints what is wanted.
func (s *stage) runUntil(command, want string) {
	s.show(command, func(ctx context.Context) (string, error) {
		var out string
		err := until(ctx, func() (err error) {
			if out, err = s.shell(ctx, command); err == nil && !strings.Contains(out, want) {
				err = fmt.Errorf("`%s` did not print %q", command, want)
			}
			return err
		})
		return out, err
	})
}

// runRefused is run for a command that must fail, and say so with these words.
func (s *stage) runRefused(command, want string) {
	s.show(command, func(ctx context.Context) (string, error) {
		var out string
		err := until(ctx, func() error {
			if _, err := s.shell(ctx, command); err != nil && strings.Contains(err.Error(), want) {
				_, out, _ = strings.Cut(err.Error(), "exit status 1: ")
				return nil
			}
			return fmt.Errorf("`%s` was not refused", command)
		})
		return out, err
	})
}

// awaitOutput repeats a command, without showing it, until it prints all that is
// wanted.
func (s *stage) awaitOutput(command string, wanted ...string) {
	s.do(func(ctx context.Context) error {
		return until(ctx, func() error {
			out, err := s.shell(ctx, command)
			if err == nil && slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(out, want) }) {
				err = fmt.Errorf("`%s` did not print %q", command, wanted)
			}
			return err
		})
	})
}

func (s *stage) show(command string, result func(context.Context) (string, error)) (out string) {
	s.say("\n$ %s", command)
	s.do(func(ctx context.Context) (err error) {
		out, err = result(ctx)
		for line := range strings.Lines(out) {
			fmt.Fprintln(s.out, strings.TrimRight("  "+line, " \n"))
		}
		return err
	})
	return out
}

func (s *stage) shell(ctx context.Context, command string) (string, error) {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+command)
	cmd.Dir, cmd.Env = s.dir, s.env
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("`%s`: %w: %s", command, err, strings.TrimSpace(complaints.String()))
	}
	return string(out), err
}

// until repeats check until it passes, or returns what it last said.
func until(ctx context.Context, check func() error) error {
	deadline := time.After(patience)
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return err
		case <-time.After(250 * time.Millisecond):
		}
	}
}
