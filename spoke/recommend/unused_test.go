package recommend

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

func TestUnusedObjects(t *testing.T) {
	const keep, remove = spokev1.ActionNone, spokev1.ActionDelete
	node := func(name, labels string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, status: {allocatable: {cpu: 4, memory: 8Gi}}}`, name, labels)
	}
	pod := func(name, metadata, spec, phase string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: %s, %s}, spec: {%s}, status: {phase: %s}}`, name, metadata, spec, phase)
	}
	volume := func(name, spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi}, %s}}`, name, spec)
	}
	service := func(name, spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: %s}, spec: {%s}}`, name, spec)
	}
	busyNode := []string{node("busy", ""), pod("api", "", "nodeName: busy", "Running")}
	selecting := []string{service("api", "selector: {app: api}"), pod("api", "labels: {app: api}", "", "Running")}

	for name, tc := range map[string]struct {
		kind, recommender string
		objects           []string
		want              map[string]spokev1.Action
	}{
		"nodes without pods to move": {"Node", "IdleNode", append([]string{
			node("control", "node-role.kubernetes.io/control-plane: ''"), node("daemons", ""), node("finished", ""),
			pod("agent", "ownerReferences: [{kind: DaemonSet, name: agent, controller: true}]", "nodeName: daemons", "Running"),
			pod("job", "", "nodeName: finished", "Succeeded"),
		}, busyNode...), map[string]spokev1.Action{"busy": keep, "control": keep, "daemons": remove, "finished": remove}},
		"a node under the threshold": {"Node", "IdleNode, config: {cpu-usage-utilization: '0.05'}", busyNode, map[string]spokev1.Action{"busy": remove}},
		"a node over the threshold":  {"Node", "IdleNode, config: {cpu-usage-utilization: '0.01'}", busyNode, map[string]spokev1.Action{"busy": keep}},
		"volumes that no pod names": {"PersistentVolume", "Volume", []string{
			volume("unbound", ""), volume("idle", "claimRef: {namespace: shop, name: idle}"),
			volume("used", "claimRef: {namespace: shop, name: data}"), volume("ephemeral", "claimRef: {namespace: shop, name: db-scratch}"),
			pod("db", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: scratch, ephemeral: {}}]", "Succeeded"),
		}, map[string]spokev1.Action{"unbound": remove, "idle": remove, "used": keep, "ephemeral": keep}},
		"Services that lead nowhere": {"Service", "Service", append([]string{
			service("empty", "selector: {app: gone}"), service("manual", ""),
			`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {namespace: shop, name: manual, labels: {kubernetes.io/service-name: manual}}, endpoints: [{}]}`,
		}, selecting...), map[string]spokev1.Action{"api": keep, "empty": remove, "manual": keep}},
		"a Service under the threshold": {"Service", "Service, config: {net-receive-bytes: '200'}", selecting, map[string]spokev1.Action{"api": remove}},
		"a Service over the threshold":  {"Service", "Service, config: {net-receive-bytes: '50'}", selecting, map[string]spokev1.Action{"api": keep}},
	} {
		t.Run(name, func(t *testing.T) {
			spec := fmt.Sprintf(`resourceSelectors: [{apiVersion: v1, kind: %s}], recommenders: [{name: %s}]`, tc.kind, tc.recommender)
			withFixture(t, spec, tc.objects, func(f *fixture) {
				f.mustRun()
				actions := map[string]spokev1.Action{}
				for target, rec := range f.recommendations() {
					actions[target] = rec.Status.Action
				}
				f.Expect(actions).To(Equal(tc.want))
			})
		})
	}
}
