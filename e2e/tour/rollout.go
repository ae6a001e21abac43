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
	t.Run("hubward rollout status --timeout 2m" + policy)

	t.Say("\nThe next revision has a typo. `hubward diff` shows where it would go, and when.")
	t.RunToFail("hubward diff -f e2e/tour/profile-typo.yaml"+onHub, 1, "")
	t.Run("kubectl apply -f e2e/tour/profile-typo.yaml" + onHub)
	t.RunToFail("hubward rollout status --timeout 2m"+policy, 2, "")
	t.Run("kubectl wait --for 'jsonpath={.status.rollout.phase}=RolledBack' --timeout 2m" + policy)
	t.Run("hubward rollout history" + policy)

	t.Say("\nThe canary's copy changed, and changed back. The others' never changed.")
	for i, edge := range edges {
		want := "generation 1, Ready True"
		if i == 0 {
			want = "generation 3, Ready True"
		}
		t.RunUntil(fmt.Sprintf(`kubectl get tuning demo-profile -o 'jsonpath=generation {.status.observedGeneration}, Ready {.status.conditions[?(@.type=="Ready")].status}' --kubeconfig %s/%s.kubeconfig`,
			Dir, edge.name), want)
	}
	t.RunUntil(queues, "edge-1/node-a/proc/sys/kernel/msgmnb:32768")
	t.Run("kubectl delete" + policy)
	t.Await(func(ctx context.Context) error {
		out, err := t.Shell(ctx, queues)
		if strings.Contains(out, "32768") {
			return fmt.Errorf("the profile is still in effect:\n%s", out)
		}
		return err
	})
}
