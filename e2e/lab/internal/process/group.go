package process

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// watchdog kills its own process group once its input ends. The kernel closes
// that pipe however the lab dies, so nothing in the group outlives the lab.
const watchdog = `trap '' HUP INT TERM; read -r _; kill -KILL 0`

// group is one run of a program, with whatever it forks.
type group struct {
	main   *os.Process
	exited chan struct{}
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	leader := exec.Command("/bin/sh", "-c", watchdog)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// leader holds the pipe's other end until it has been waited for.
	_, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}
	disband := func() {
		_ = syscall.Kill(-leader.Process.Pid, syscall.SIGKILL)
		_ = leader.Wait() // It always ends by that signal.
	}

	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		disband()
		return nil, err
	}
	g := &group{main: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // cmd.ProcessState says how it ended.
		disband()
		close(g.exited)
	}()
	return g, nil
}

// kill ends the group, and returns once the program is gone.
func (g *group) kill() {
	_ = g.main.Kill() // It fails only if the program has ended already.
	<-g.exited
}
