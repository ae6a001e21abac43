package recommend

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

const week = 7 * 24 * time.Hour

func TestUnusedObjects(t *testing.T) {
	const keep, remove = spokev1.ActionNone, spokev1.ActionDelete
	node := func(name, labels string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, 
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}, conditions: [{type: Ready, status: "True"}]}}`, name, labels)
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
	busyNode := []string{node("busy", ""), node("a-spare", ""), pod("api", "ownerReferences: [{kind: ReplicaSet, name: api, controller: true}]", "nodeName: busy", "Running")}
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
		}, busyNode...), map[string]spokev1.Action{"a-spare": remove, "busy": keep, "control": keep, "daemons": remove, "finished": remove}},
		"a node under the threshold": {"Node", "IdleNode, config: {cpu-usage-utilization: '0.05'}", append([]string{node("control", "node-role.kubernetes.io/control-plane: ''")}, busyNode...),
			map[string]spokev1.Action{"busy": remove, "a-spare": remove, "control": keep}},
		"a node over the threshold": {"Node", "IdleNode, config: {cpu-usage-utilization: '0.01'}", busyNode, map[string]spokev1.Action{"busy": keep, "a-spare": remove}},
		"not every empty node":      {"Node", "IdleNode", []string{node("a", ""), node("b", "")}, map[string]spokev1.Action{"a": keep, "b": remove}},
		"volumes of workloads that have no pod": {"PersistentVolume", "Volume", []string{
			volume("nightly", "claimRef: {namespace: shop, name: reports}"), volume("second", "claimRef: {namespace: shop, name: data-db-1}"),
			volume("other", "claimRef: {namespace: shop, name: data-db2-1}"),
			`{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: shop, name: report}, spec: {jobTemplate: {spec: {template: {spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: reports}}]}}}}}}`,
			`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: shop, name: db}, spec: {replicas: 0, volumeClaimTemplates: [{metadata: {name: data}}]}}`,
		}, map[string]spokev1.Action{"nightly": keep, "second": keep, "other": remove}},
		"none of Hubward's own": {"Service", "Service", []string{
			`{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: function, labels: {app.kubernetes.io/managed-by: hubward}}}`,
			`{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: gateway, labels: {app.kubernetes.io/part-of: hubward}}}`,
		}, map[string]spokev1.Action{}},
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
				f.Expect(f.rule().Status.Savings.Changes).To(BeZero(), "nothing has been unused for long")
				<-time.After(week)
				f.requestRun("again")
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

func TestUseStartsTheWaitAgain(t *testing.T) {
	const (
		balancer = `{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: web}, spec: {type: LoadBalancer, selector: {app: web}}}`
		pod      = `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web, labels: {app: web}}}`
		slice    = `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {namespace: shop, name: web, labels: {kubernetes.io/service-name: web}}, addressType: IPv4}`
	)
	for name, use := range map[string]func(*fixture, func()){
		"at a run": func(f *fixture, run func()) {
			f.create(pod)
			run()
			f.Expect(f.client.Delete(f.ctx, f.parse(pod))).To(Succeed())
			run()
		},
		"between runs": func(f *fixture, _ func()) { f.create(slice) },
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, `resourceSelectors: [{apiVersion: v1, kind: Service}], recommenders: [{name: Service, config: {unused-for: 48h}}]`, []string{balancer}, func(f *fixture) {
				after := func(d time.Duration) spokev1.RecommendationStatus {
					<-time.After(d)
					f.requestRun(fmt.Sprint(f.rule().Status.RunNumber))
					f.mustRun()
					return f.recommendations()["web"].Status
				}
				f.Expect(after(0).Evidence).To(ContainSubstring("until a run after 2000-01-03 00:00 UTC"))
				<-time.After(24 * time.Hour)
				use(f, func() { after(0) })
				f.Expect(after(47 * time.Hour)).To(And(HaveField("Action", spokev1.ActionNone), HaveField("Patch", BeNil())))
				f.Expect(after(time.Hour)).To(And(HaveField("Action", spokev1.ActionDelete), HaveField("Patch.Data", Not(ContainSubstring("spec")))))
			})
		})
	}
}
