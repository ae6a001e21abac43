// Package stage plays a demo: it prints each step as a command that the reader
// can repeat, runs it, and prints what that said.
package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Stage runs steps. After the first failure it does nothing, so that a tour
// reads as a script, and checks Err once.
type Stage struct {
	// Dir and Env are the commands'.
	Dir string
	Env []string

	// Timeout bounds a step that waits for the fleet. Meanwhile, a sign of life
	// is printed once in each Pulse.
	Timeout, Pulse time.Duration

	ctx      context.Context
	out      io.Writer
	chapters int
	err      error
}

// New returns a stage that narrates to out, until ctx ends.
func New(ctx context.Context, out io.Writer) *Stage {
	return &Stage{ctx: ctx, out: out, Timeout: 2 * time.Minute, Pulse: 3 * time.Second}
}

// Play runs the chapters, and returns the first failure.
func (s *Stage) Play(chapters ...func()) error {
	for _, chapter := range chapters {
		if s.err == nil {
			chapter()
		}
	}
	return s.err
}

// Chapter prints the next heading.
func (s *Stage) Chapter(title string) {
	s.chapters++
	s.Say("\n== %d. %s", s.chapters, title)
}

// Say prints a line.
func (s *Stage) Say(format string, args ...any) {
	if s.err == nil {
		fmt.Fprintf(s.out, format+"\n", args...)
	}
}

// Do runs work, and shows signs of life while that takes a while.
func (s *Stage) Do(work func(context.Context) error) {
	if s.err != nil {
		return
	}
	done := make(chan error)
	go func() { done <- work(s.ctx) }()
	ticker := time.NewTicker(s.Pulse)
	defer ticker.Stop()
	for began := time.Now(); ; {
		select {
		case s.err = <-done:
			return
		case <-ticker.C:
			s.Say("  (waiting, %s)", time.Since(began).Round(time.Second))
		}
	}
}

// Await repeats check until it passes, or fails with what it last said.
func (s *Stage) Await(check func(context.Context) error) {
	s.Do(func(ctx context.Context) error { return s.until(ctx, func() error { return check(ctx) }) })
}

// Run prints a shell command, runs it, and prints and returns its output.
func (s *Stage) Run(command string) string {
	return s.show(command, func(ctx context.Context) (string, error) { return s.Shell(ctx, command) })
}

// Stream is Run, for a long command that tells of its own progress.
func (s *Stage) Stream(command string) {
	if s.Say("\n$ %s", command); s.err != nil {
		return
	}
	cmd := s.command(s.ctx, command)
	cmd.Stdout, cmd.Stderr = s.out, s.out
	if err := cmd.Run(); err != nil {
		s.err = fmt.Errorf("`%s`: %w", command, err)
	}
}

// Quietly runs a command without showing it, and returns its output, trimmed.
func (s *Stage) Quietly(command string) (out string) {
	s.Do(func(ctx context.Context) (err error) {
		out, err = s.Shell(ctx, command)
		return err
	})
	return strings.TrimSpace(out)
}

// RunUntil is Run, but repeats the command until it prints what is wanted.
func (s *Stage) RunUntil(command, want string) {
	s.show(command, func(ctx context.Context) (string, error) { return s.untilPrinted(ctx, command, want) })
}

// AwaitOutput repeats a command, without showing it, until it prints all that is
// wanted.
func (s *Stage) AwaitOutput(command string, wanted ...string) {
	s.Do(func(ctx context.Context) error {
		_, err := s.untilPrinted(ctx, command, wanted...)
		return err
	})
}

// RunToFail is RunUntil, for a command that is meant to end with this exit code,
// and to complain with these words.
func (s *Stage) RunToFail(command string, code int, complaint string) {
	s.show(command, func(ctx context.Context) (out string, _ error) {
		err := s.until(ctx, func() error {
			printed, err := s.Shell(ctx, command)
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok || exit.ExitCode() != code || !strings.Contains(string(exit.Stderr), complaint) {
				return errors.Join(fmt.Errorf("`%s` did not end with the exit code %d and %q", command, code, complaint), err)
			}
			out = fmt.Sprintf("%s%s(exit code %d)\n", printed, exit.Stderr, code)
			return nil
		})
		return out, err
	})
}

// Shell runs a command, and returns its output. An error holds its complaints.
func (s *Stage) Shell(ctx context.Context, command string) (string, error) {
	out, err := s.command(ctx, command).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("`%s`: %w: %s", command, err, strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), err
}

func (s *Stage) command(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+command)
	cmd.Dir, cmd.Env = s.Dir, s.Env
	return cmd
}

func (s *Stage) show(command string, result func(context.Context) (string, error)) (out string) {
	s.Say("\n$ %s", command)
	s.Do(func(ctx context.Context) (err error) {
		out, err = result(ctx)
		for line := range strings.Lines(out) {
			fmt.Fprintln(s.out, strings.TrimRight("  "+line, " \n"))
		}
		return err
	})
	return out
}

func (s *Stage) untilPrinted(ctx context.Context, command string, wanted ...string) (out string, _ error) {
	err := s.until(ctx, func() (err error) {
		out, err = s.Shell(ctx, command)
		if err == nil && slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(out, want) }) {
			err = fmt.Errorf("`%s` did not print %q", command, wanted)
		}
		return err
	})
	return out, err
}

func (s *Stage) until(ctx context.Context, check func() error) error {
	deadline := time.After(s.Timeout)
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
		case <-time.After(s.Pulse / 12):
		}
	}
}
