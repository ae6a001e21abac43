package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/tour"
)

// The files that up hands to serve.
const (
	// narrationFD takes the tour, and is closed at its end.
	narrationFD = 3 + iota
	// successFD gets a byte if the tour went well.
	successFD
)

var logDir = filepath.Join(tour.Dir, "logs")

// up replaces any earlier demo, and returns when the tour is over.
func up(ctx context.Context) error {
	if stopped, err := stop(ctx); err != nil {
		return err
	} else if stopped {
		fmt.Println("Stopped the demo that was running.")
	}
	if err := errors.Join(os.RemoveAll(tour.Dir), os.MkdirAll(logDir, 0o755)); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(logDir, "demo"))
	if err != nil {
		return err
	}
	defer log.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	narration, narrationEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	success, successEnd, err := os.Pipe()
	if err != nil {
		return err
	}

	server := exec.Command(self, "serve")
	server.Stdout, server.Stderr = log, log
	server.ExtraFiles = []*os.File{narrationEnd, successEnd}
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(server.Start(), narrationEnd.Close(), successEnd.Close()); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = server.Process.Signal(syscall.SIGTERM) })()

	if _, err := io.Copy(os.Stdout, narration); err != nil {
		return err
	}
	if _, err := success.Read(make([]byte, 1)); err == nil {
		return nil
	}
	_ = server.Wait() // Its log says more than its exit code.
	if ctx.Err() != nil {
		return errors.New("the demo was interrupted, and has stopped")
	}
	why, err := os.ReadFile(log.Name())
	return errors.Join(fmt.Errorf("\n%s\nThe demo failed, and has stopped. Each process's log is in %s/", why, logDir), err)
}

// serve plays the tour, and then keeps the fleet running until ctx ends.
func serve(ctx context.Context) error {
	syscall.CloseOnExec(narrationFD)
	syscall.CloseOnExec(successFD)
	narration, success := os.NewFile(narrationFD, "narration"), os.NewFile(successFD, "success")

	lock, err := claim()
	if err != nil {
		return err
	}
	defer lock.Close()
	l, err := lab.New(ctx, lab.Options{Dir: tour.Dir, Bin: "bin"})
	if err != nil {
		return err
	}
	defer l.Close()
	if err := tour.Play(ctx, l, narration); err != nil {
		return err
	}

	// Nobody may be listening any more, which is no reason to stop.
	_, _ = success.Write([]byte{1})
	success.Close()
	narration.Close()
	<-ctx.Done()
	return nil
}
