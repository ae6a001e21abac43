package tour

import (
	"context"
	"fmt"
	"strings"
)

// rollout ends by deleting its policy, so that the reader's first profile wins.
func (t *tour) rollout() {
	const (
		policy = " tuningpolicy/demo-profile" + onHub
		queues = "grep . " + roots + "*/node-a/proc/sys/kernel/msgmnb"
	)
	t.Chapter("Push a profile that fails on the canary, and see it rolled back")
	t.Run("cat e2e/tour/profile.yaml")
	t.Run("kubectl apply -f e2e/tour/profile.yaml" + onHub)
	t.offstage(func(t *tour) {
		t.Run("hubward rollout status --timeout 2m" + policy)
		t.RunToFail("hubward diff -f e2e/tour/profile-typo.yaml"+onHub, 1, "")
	})

	t.Say("\nThat has reached every cluster. The next revision has a typo, kernel.msgmxa.")
	t.Run("kubectl apply -f e2e/tour/profile-typo.yaml" + onHub)
	t.offstage(func(t *tour) { t.RunToFail("hubward rollout status --timeout 2m"+policy, 2, "") })
	t.awaitRollback(policy)
	t.Run("hubward rollout history" + policy)

	t.Say("\nThe canary's copy changed, and changed back. The others' never changed.")
	t.RunUntil(`hubward get tuning demo-profile -o 'jsonpath=generation {.status.observedGeneration}, Ready {.status.conditions[?(@.type=="Ready")].status}'`+onHub,
		"edge-1\tgeneration 3, Ready True\nedge-2\tgeneration 1, Ready True\nedge-3\tgeneration 1, Ready True\n")
	t.AwaitOutput(queues, "edge-1/node-a/proc/sys/kernel/msgmnb:32768")
	t.Run("kubectl delete" + policy)
	t.Await(func(ctx context.Context) error {
		out, err := t.Shell(ctx, queues)
		if strings.Contains(out, "32768") {
			return fmt.Errorf("the profile is still in effect:\n%s", out)
		}
		return err
	})
}
