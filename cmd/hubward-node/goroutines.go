package main

import (
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// maxStackBytes is enough for about a hundred goroutines. The agent has a quarter of that.
const maxStackBytes = 128 << 10

// logGoroutinesOnSignal answers SIGUSR1. The agent is on the host's network, so it opens no port for a profiler.
func logGoroutinesOnSignal() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			stacks := make([]byte, maxStackBytes)
			slog.Info("Listing the goroutines", "goroutines", runtime.NumGoroutine(), "stacks", string(stacks[:runtime.Stack(stacks, true)]))
		}
	}()
}
