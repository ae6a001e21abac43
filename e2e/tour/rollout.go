package tour

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// rollout ends by deleting its policy, so that the reader's first profile wins.
func (t *tour) rollout() {
	const (
		policy = " tuningpolicy/demo-profile" + onHub
		queues = "grep . " + roots + "*/node-a/proc/sys/kernel/msgmnb"
	)
	t.chapter("Push a profile that fails on the canary, and see it rolled back")
	t.run("cat e2e/tour/profile.yaml")
	t.run("kubectl apply -f e2e/tour/profile.yaml" + onHub)
	t.run("hubward rollout status --timeout 2m" + policy)

	t.say("\nThe next revision has a typo. `hubward diff` shows where it would go, and when.")
	t.runToExit("hubward diff -f e2e/tour/profile-typo.yaml"+onHub, 1)
	t.run("kubectl apply -f e2e/tour/profile-typo.yaml" + onHub)
	t.runToExit("hubward rollout status --timeout 2m"+policy, 2)
	t.run("hubward rollout history" + policy)

	t.say("\nThe canary's copy changed, and changed back. The others' never changed.")
	for i, edge := range edges {
		want := "generation 1, Ready True"
		if i == 0 {
			want = "generation 3, Ready True"
		}
		t.runUntil(fmt.Sprintf(`kubectl get tuning demo-profile -o 'jsonpath=generation {.status.observedGeneration}, Ready {.status.conditions[?(@.type=="Ready")].status}' --kubeconfig %s/%s.kubeconfig`,
			Dir, edge.name), want)
	}
	t.runUntil(queues, "edge-1/node-a/proc/sys/kernel/msgmnb:32768")
	t.run("kubectl delete" + policy)
	t.do(func(ctx context.Context) error {
		return until(ctx, func() error {
			out, err := t.shell(ctx, queues)
			if strings.Contains(out, "32768") {
				return fmt.Errorf("the profile is still in effect:\n%s", out)
			}
			return err
		})
	})
}

// runToExit is run, for a command that is meant to end with this code.
func (s *stage) runToExit(command string, code int) {
	s.show(command, func(ctx context.Context) (string, error) {
		out, err := s.shell(ctx, command)
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != code {
			return out, errors.Join(fmt.Errorf("`%s` did not end with the exit code %d", command, code), err)
		}
		return fmt.Sprintf("%s(exit code %d)\n", out, code), nil
	})
}
