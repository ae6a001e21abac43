package health

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/bundle/access"
)

// serving returns a client of an API server that has these ReplicaSets and pods.
func serving(t *testing.T, replicaSets, pods string) kubernetes.Interface {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		items := map[string]string{"replicasets": replicaSets, "pods": pods}[path.Base(r.URL.Path)]
		list, _ := yaml.YAMLToJSON([]byte("items: [" + items + "]"))
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(list)
	}))
	t.Cleanup(server.Close)
	return kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})
}

func parse(g Gomega, manifest string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON([]byte(manifest))
	g.Expect(errors.Join(err, obj.UnmarshalJSON(data))).To(Succeed())
	return obj
}

func TestTheBlindSpotsOfKstatusAreCorrected(t *testing.T) {
	const custom, onDelete = "apiVersion: example.com/v1, kind: Queue, ", "spec: {updateStrategy: {type: OnDelete}, selector: {}"
	for name, test := range map[string]struct {
		fields    string
		hasStatus bool
		want      spokev1.State
	}{
		"a kind that has no status":            {custom, false, spokev1.StateReady},
		"one that has none yet":                {custom, true, spokev1.StateProgressing},
		"one that never gets one":              {"apiVersion: networking.istio.io/v1, kind: VirtualService", true, spokev1.StateReady},
		"Ready for an earlier generation":      {custom + "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", true, spokev1.StateProgressing},
		"a Certificate that is only Issuing":   {custom + "status: {conditions: [{type: Issuing, status: 'True'}]}", true, spokev1.StateProgressing},
		"one that is Ready while it renews":    {custom + "status: {conditions: [{type: Issuing, status: 'True'}, {type: Ready, status: 'True'}]}", true, spokev1.StateReady},
		"a Gateway that is not programmed":     {custom + "status: {conditions: [{type: Programmed, status: 'False'}]}", true, spokev1.StateProgressing},
		"an APIService that is not available":  {"apiVersion: apiregistration.k8s.io/v1, kind: APIService, status: {conditions: [{type: Available, status: 'False'}]}", true, spokev1.StateProgressing},
		"a Job that runs":                      {"apiVersion: batch/v1, kind: Job, status: {startTime: '2026-01-01T00:00:00Z', active: 1}", true, spokev1.StateProgressing},
		"a Pod that has failed":                {"apiVersion: v1, kind: Pod, spec: {restartPolicy: Never}, status: {phase: Failed}", true, spokev1.StateFailed},
		"a Pod that was evicted":               {"apiVersion: v1, kind: Pod, spec: {restartPolicy: Always}, status: {phase: Failed}", true, spokev1.StateFailed},
		"a StatefulSet under OnDelete":         {"apiVersion: apps/v1, kind: StatefulSet, " + onDelete + ", replicas: 2}, status: {observedGeneration: 2, readyReplicas: 1}", true, spokev1.StateProgressing},
		"a DaemonSet with old pods, OnDelete":  {"apiVersion: apps/v1, kind: DaemonSet, " + onDelete + "}, status: {observedGeneration: 2, desiredNumberScheduled: 2, numberReady: 2}", true, spokev1.StateReady},
		"a load balancer that has no address":  {"apiVersion: v1, kind: Service, spec: {type: LoadBalancer, clusterIP: 10.0.0.1}", true, spokev1.StateProgressing},
		"a claim that nothing can ever supply": {"apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Pending}", true, spokev1.StateProgressing},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			obj := parse(g, "{metadata: {name: a, namespace: a, generation: 2}, "+test.fields+"}")
			g.Expect(Checker{Workloads: serving(t, "", "")}.Of(t.Context(), obj, access.Resource{HasStatus: test.hasStatus})).To(HaveField("State", test.want))
		})
	}
}

func TestOnlyPodsOfThePresentTemplateCountAsCrashing(t *testing.T) {
	g := NewWithT(t)
	deployment := parse(g, `{apiVersion: apps/v1, kind: Deployment, spec: {selector: {}}, status: {observedGeneration: 1},
		metadata: {name: a, namespace: a, uid: u, generation: 1, annotations: {deployment.kubernetes.io/revision: "2"}}}`)
	const current = `{metadata: {labels: {pod-template-hash: new}, annotations: {deployment.kubernetes.io/revision: "2"}, ownerReferences: [{uid: u, controller: true}]}}`
	with := func(hash string, restarts int) Result {
		pod := fmt.Sprintf(`{metadata: {labels: {pod-template-hash: %s}}, status: {containerStatuses: [{restartCount: %d, state: {waiting: {reason: CrashLoopBackOff}}}]}}`, hash, restarts)
		return Checker{Workloads: serving(t, current, pod)}.Of(t.Context(), deployment, access.Resource{})
	}
	g.Expect(with("new", 3).Crashing).To(BeTrue())
	g.Expect(with("new", 1)).To(And(HaveField("Crashing", false), HaveField("Message", ContainSubstring("CrashLoopBackOff"))))
	g.Expect(with("old", 3)).To(And(HaveField("Crashing", false), HaveField("Message", Not(ContainSubstring("CrashLoopBackOff")))))
}

func TestAPodBetweenTwoCrashesIsNotReady(t *testing.T) {
	const (
		replicas    = "spec: {selector: {}, replicas: 1}, status: {observedGeneration: 1, replicas: 1, readyReplicas: 1, "
		statefulSet = "kind: StatefulSet, " + replicas + "currentReplicas: 1}"
		deployment  = "kind: Deployment, " + replicas + "updatedReplicas: 1, availableReplicas: 1, conditions: [{type: Available, status: 'True'}]}"
	)
	ago := func(age time.Duration) string { return time.Now().Add(-age).Format(time.RFC3339) }
	for name, test := range map[string]struct {
		workload, owner, list string
		lastRun, run          time.Duration
		unproven              bool
	}{
		"a Deployment's":                   {deployment, "name: a-hash", "container", 50 * time.Second, 0, true},
		"a StatefulSet's":                  {statefulSet, "uid: u", "container", 50 * time.Second, 0, true},
		"a Pod":                            {"", "", "container", 50 * time.Second, 0, true},
		"a sidecar":                        {statefulSet, "uid: u", "initContainer", 50 * time.Second, 0, true},
		"once it has lasted twice as long": {statefulSet, "uid: u", "container", 50 * time.Second, 2 * time.Minute, false},
		"a worker that ends now and then":  {statefulSet, "uid: u", "container", 5 * time.Minute, 0, false},
		"a hook's":                         {deployment, "name: a-migrate", "container", 50 * time.Second, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			pod := fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {pod-template-hash: hash}, ownerReferences: [{controller: true, %s}]},
				spec: {restartPolicy: Always}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}], %sStatuses: [{restartCount: 2,
				state: {running: {startedAt: %q}}, lastState: {terminated: {startedAt: %q, finishedAt: %q}}}]}}`, test.owner, test.list, ago(test.run), ago(time.Hour+test.lastRun), ago(time.Hour))
			manifest := pod
			if test.workload != "" {
				manifest = "{apiVersion: apps/v1, metadata: {name: a, namespace: a, uid: u, generation: 1}, " + test.workload + "}"
			}
			result := Checker{Workloads: serving(t, "", pod)}.Of(t.Context(), parse(g, manifest), access.Resource{})
			if test.unproven {
				g.Expect(result).To(And(HaveField("State", spokev1.StateProgressing), HaveField("Unproven", true)))
			} else {
				g.Expect(result).To(Equal(Ready))
			}
		})
	}
}
