package faults_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/names"
)

// The spoke of edge serves this cluster too. It holds no Lease there, so the process
// outlives any outage, as a cluster's own does a short one.
var _ = Describe("A running fleet", Ordered, ContinueOnFailure, func() {
	var (
		ownHub, served *lab.Cluster
		kubeconfig     *corev1.Secret
	)
	engagements := func() int { return strings.Count(edge.Spoke().Log(), `"Serving a cluster","cluster":"secret/served"`) }
	connections := func() int {
		return strings.Count(edge.Spoke().Log(), `"Connected to the hub","cluster":"secret/served"`)
	}
	policy := func(name, host string) *hubv1.RegistryPolicy {
		p := &hubv1.RegistryPolicy{ObjectMeta: Named(name), Spec: hubv1.RegistryPolicySpec{Template: mirrorSpec(host)}}
		p.Spec.Placement.ClusterNames, p.Spec.Template.Registries[0].Name = []string{served.Name}, name+".example.com"
		return p
	}
	// held gives each of the cluster's configs with its mirror.
	held := func(ctx context.Context) (map[string]string, error) {
		var list spokev1.RegistryConfigList
		err := served.Client.List(ctx, &list)
		mirrors := map[string]string{}
		for _, config := range list.Items {
			mirrors[config.Name] = strings.TrimSuffix(strings.TrimPrefix(config.Spec.Registries[0].Mirrors[0].URL, "https://"), ".example.com")
		}
		return mirrors, err
	}
	// awaitFleet waits until the cluster holds these, and the hub says that they are ready.
	awaitFleet := func(ctx context.Context, want map[string]string) {
		GinkgoHelper()
		Eventually(ctx, held).Should(Equal(want))
		for name := range want {
			Eventually(ctx, func(g Gomega, ctx context.Context) {
				p, err := Fetch(ownHub, policy(name, ""))(ctx)
				g.Expect(p, err).To(And(Not(BeNil()), beReady))
				g.Expect(p.Status.ObservedGeneration).To(Equal(p.Generation))
			}).Should(Succeed())
		}
	}
	setMirror := func(ctx context.Context, name, host string) {
		GinkgoHelper()
		Edit(ctx, ownHub, policy(name, ""), func(p *hubv1.RegistryPolicy) { p.Spec.Template = policy(name, host).Spec.Template })
	}
	// copyThenChange has a copy of a cluster's etcd miss an edit, a deletion and a new policy.
	first, second := map[string]string{"edited": "first", "deleted": "first"}, map[string]string{"edited": "second", "added": "second"}
	copyThenChange := func(ctx context.Context, cluster *lab.Cluster) {
		GinkgoHelper()
		DeferCleanup(func(ctx context.Context) {
			Expect(ownHub.Client.DeleteAllOf(ctx, &hubv1.RegistryPolicy{})).To(Succeed())
			Eventually(ctx, held).Should(BeEmpty())
			Eventually(ctx, ownHub.Kubectl).WithArguments("get", "registrypolicies", "--output", "name").Should(BeEmpty())
			Expect(ownHub.Client.DeleteAllOf(ctx, &hubv1.Tombstone{})).To(Succeed())
		})
		Expect(errors.Join(ownHub.Client.Create(ctx, policy("edited", "first")), ownHub.Client.Create(ctx, policy("deleted", "first")))).To(Succeed())
		awaitFleet(ctx, first)
		Expect(cluster.CopyEtcd()).To(Succeed())

		// The API server writes as it starts, which must not make up for what is lost.
		for i := range 200 {
			Expect(cluster.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: In("default", cluster.Name+strconv.Itoa(i))})).To(Succeed())
		}
		setMirror(ctx, "edited", "second")
		Remove(ctx, ownHub, policy("deleted", ""))
		Expect(ownHub.Client.Create(ctx, policy("added", "second"))).To(Succeed())
		awaitFleet(ctx, second)
	}

	BeforeAll(func(ctx SpecContext) {
		clusters, err := theLab.StartClusters(ctx, "own-hub", "served")
		Expect(err).NotTo(HaveOccurred())
		ownHub, served = clusters[0], clusters[1]
		DeferCleanup(ownHub.Destroy)
		DeferCleanup(served.Destroy)
		Expect(ownHub.InstallHub(ctx, lab.Values{"replicas": replicas})).To(Succeed())
		token, err := ownHub.CreateToken(ctx, served.Name, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(served.InstallSpoke(ctx, token.Values().With(lab.Values{"controller.enabled": false}))).To(Succeed())
		path, err := served.ServiceAccountKubeconfig(ctx, lab.SpokeNamespace, names.Spoke)
		Expect(err).NotTo(HaveOccurred())
		data, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		kubeconfig = &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, served.Name), Data: map[string][]byte{"kubeconfig": data}}
		kubeconfig.Labels = map[string]string{spokev1.ClusterLabel: "true"}
		Create(ctx, edge, kubeconfig.DeepCopy())
		Expect(ownHub.WaitConnected(ctx, served.Name)).To(Succeed())
	}, NodeTimeout(5*time.Minute))

	It("brings a cluster whose etcd was restored back to what the hub says is ready", func(ctx SpecContext) {
		copyThenChange(ctx, served)
		process, err := edge.Spoke().Pod()
		Expect(err).NotTo(HaveOccurred())
		Expect(served.RestoreEtcd(ctx)).To(Succeed())
		awaitFleet(ctx, second)
		Expect(edge.Spoke().Pod()).To(HaveField("PID", process.PID))

		setMirror(ctx, "edited", "third")
		awaitFleet(ctx, map[string]string{"edited": "third", "added": "second"})
	})

	It("follows a hub whose etcd was restored, on every replica", func(ctx SpecContext) {
		copyThenChange(ctx, ownHub)
		var processes [replicas]lab.Pod
		for i := range processes {
			var err error
			processes[i], err = ownHub.Hub().Replica(i).Pod()
			Expect(err).NotTo(HaveOccurred())
		}
		Expect(ownHub.RestoreEtcd(ctx)).To(Succeed())
		for i, old := range processes {
			Eventually(ownHub.Hub().Replica(i).Pod).Should(HaveField("PID", Not(BeElementOf(0, old.PID))))
		}
		forgotten := &spokev1.RegistryConfig{ObjectMeta: Named("added")}
		Eventually(ctx, Fetch(served, forgotten)).Should(Have("Labels", HaveKey(spokev1.OrphanedLabel)))
		Remove(ctx, served, forgotten)
		awaitFleet(ctx, first)
	})

	It("has no more goroutines, and no more memory, after it has engaged a cluster 200 times", func(ctx SpecContext) {
		reengage := func(times int) {
			for range times {
				// The hub admits only a stream a second in the long run.
				engaged, connected := engagements(), connections()
				Expect(edge.Client.Delete(ctx, kubeconfig.DeepCopy())).To(Succeed())
				Expect(edge.Client.Create(ctx, kubeconfig.DeepCopy())).To(Succeed())
				Eventually(engagements).WithPolling(20 * time.Millisecond).Should(BeNumerically(">", engaged))
				if times == 1 {
					Eventually(connections).Should(BeNumerically(">", connected))
				}
			}
		}
		profiler := freeAddress()
		redirect(ctx, lab.Values{"env": []corev1.EnvVar{{Name: "HUBWARD_PPROF_ADDRESS", Value: profiler}}})
		goroutines := spokeMetric("go_goroutines")
		// The profiler reads the heap's size just after a collection, so it includes no garbage.
		heap := func() (size float64, _ error) {
			// It takes two collections to empty Go's pools.
			for range 2 {
				response, err := http.Get("http://" + profiler + "/debug/pprof/heap?gc=1&debug=1")
				if err != nil {
					return 0, err
				}
				profile, err := io.ReadAll(response.Body)
				response.Body.Close()
				_, stats, _ := strings.Cut(string(profile), "# HeapAlloc = ")
				if _, scanErr := fmt.Sscan(stats, &size); scanErr != nil {
					return 0, errors.Join(err, scanErr)
				}
			}
			return size, nil
		}
		reengage(1)
		heapBefore, err := heap()
		Expect(err).NotTo(HaveOccurred())
		goroutinesBefore, err := goroutines(ctx)
		Expect(err).NotTo(HaveOccurred())

		reengage(199)
		reengage(1)
		// One goroutine in twenty engagements, or 15 KiB in each, would show.
		Eventually(ctx, goroutines).Should(BeNumerically("<", goroutinesBefore+10))
		Eventually(heap).Should(BeNumerically("<", heapBefore+3<<20))
		goroutinesAfter, _ := goroutines(ctx)
		heapAfter, _ := heap()
		GinkgoWriter.Printf("goroutines %.0f to %.0f, live heap %.1f to %.1f MiB\n", goroutinesBefore, goroutinesAfter, heapBefore/(1<<20), heapAfter/(1<<20))
	})

	It("restarts a cluster ever more slowly while its settings keep changing", func(ctx SpecContext) {
		settings := Get(ctx, served, &corev1.ConfigMap{ObjectMeta: In(lab.SpokeNamespace, names.SpokeConfigMap)})
		delays := func(ctx context.Context) (found []time.Duration) {
			edited := settings.DeepCopy()
			for key := range edited.Data {
				edited.Data[key] += "\n# " + time.Now().String()
			}
			Expect(served.Client.Patch(ctx, edited, client.MergeFrom(settings))).To(Succeed())
			for _, rest := range strings.Split(edge.Spoke().Log(), `since its settings changed","cluster":"secret/served","delay":"`)[1:] {
				text, _, _ := strings.Cut(rest, `"`)
				delay, err := time.ParseDuration(text)
				Expect(err).NotTo(HaveOccurred())
				found = append(found, delay)
			}
			return found
		}
		Eventually(ctx, delays).Should(ContainElement(BeNumerically(">", 1500*time.Millisecond)))
	})
})
