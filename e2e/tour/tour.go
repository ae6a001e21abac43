// Package tour builds the demo's fleet, and shows what it does. Each step is a
// command that the reader can repeat, followed by what that command printed.
package tour

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/stage"
)

// Dir is where the lab must keep its files, relative to the source tree.
const Dir = ".demo"

const (
	onHub   = " --kubeconfig " + Dir + "/hub.kubeconfig"
	onEdge1 = " --kubeconfig " + Dir + "/edge-1.kubeconfig"
	roots   = Dir + "/nodes/"
)

var edges = []struct{ name, labels string }{
	{"edge-1", "--label region=eu --label tier=canary"},
	{"edge-2", "--label region=eu"},
	{"edge-3", "--label region=us"},
}

type tour struct {
	*stage.Stage
	lab    *lab.Lab
	hub    *lab.Cluster
	spokes []*lab.Cluster
}

// Play starts a hub and three clusters in the lab, and narrates to out. It
// leaves them running.
func Play(ctx context.Context, l *lab.Lab, out io.Writer) error {
	t := &tour{Stage: stage.New(ctx, out), lab: l}
	t.Dir, t.Pulse = l.Source, 6*time.Second
	if err := t.Play(t.start, t.installHub, t.join, t.baseline, t.chart, t.pick, t.mirror, t.tune, t.drift, t.rollout, t.withdraw, t.function, t.recommend, t.trade, t.look, t.status); err != nil {
		return err
	}
	// The user's own helm test and helm uninstall wait for these.
	for _, cluster := range append(t.spokes, t.hub) {
		go cluster.RunHooks(ctx)
	}
	return nil
}

// offstage runs steps, with their checks, that would tell the reader nothing new.
func (t *tour) offstage(steps func(*tour)) {
	t.Do(func(ctx context.Context) error {
		silent := *t
		silent.Stage = stage.New(ctx, io.Discard)
		silent.Dir, silent.Env = t.Dir, t.Env
		return silent.Play(func() { steps(&silent) })
	})
}

// onEachSpoke shows a step on the first cluster, and repeats it offstage on the others.
func (t *tour) onEachSpoke(step func(t *tour, i int)) {
	step(t, 0)
	t.offstage(func(t *tour) {
		for i := 1; i < len(t.spokes); i++ {
			step(t, i)
		}
	})
}

func (t *tour) start() {
	t.Chapter("Start a hub and three clusters")
	t.Say("Each is a real etcd and kube-apiserver on loopback. Pods run as processes, and")
	t.Say("nodes are simulated: each is a plain folder, with no kernel or runtime behind it.")
	t.Do(func(ctx context.Context) error {
		names := []string{"hub"}
		for _, edge := range edges {
			names = append(names, edge.name)
		}
		clusters, err := t.lab.StartClusters(ctx, names...)
		if err != nil {
			return err
		}
		t.hub, t.spokes = clusters[0], clusters[1:]
		for _, spoke := range t.spokes {
			if err := spoke.AddNodes(ctx, lab.StandardNodes()...); err != nil {
				return err
			}
		}
		return errors.Join(t.linkPrograms(), t.mergeKubeconfigs(clusters))
	})
	t.Say("\nTo repeat the commands below, first run:")
	t.Say("\n$ export PATH=\"$PWD/%s/bin:$PATH\"", Dir)
	t.Run("kubectl get nodes -o custom-columns=NAME:.metadata.name,RUNTIME:.status.nodeInfo.containerRuntimeVersion" + onEdge1)
}

// linkPrograms puts hubward and kubectl on the commands' PATH.
func (t *tour) linkPrograms() error {
	bin := filepath.Join(t.lab.Dir, "bin")
	t.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "KUBECACHEDIR="+filepath.Join(t.lab.Dir, "cache"))
	return errors.Join(
		os.MkdirAll(bin, 0o755),
		os.Symlink(t.lab.Binary("hubward"), filepath.Join(bin, "hubward")),
		os.Symlink(t.lab.ControlPlaneBinary("kubectl"), filepath.Join(bin, "kubectl")),
	)
}

// mergeKubeconfigs writes one with a context for each cluster, as the manual's
// examples expect. The hub's is current.
func (t *tour) mergeKubeconfigs(clusters []*lab.Cluster) error {
	var files clientcmd.ClientConfigLoadingRules
	for _, cluster := range clusters {
		files.Precedence = append(files.Precedence, cluster.Kubeconfig)
	}
	merged, err := files.Load()
	if err != nil {
		return err
	}
	merged.CurrentContext = t.hub.Name
	return clientcmd.WriteToFile(*merged, filepath.Join(t.lab.Dir, "kubeconfig"))
}

func (t *tour) installHub() {
	t.Chapter("Install the hub")
	t.Say("The lab runs cert-manager, and does each `helm` line through Helm's Go library.")
	// One replica, so that the hub is one process, with one log.
	values := lab.Values{"replicas": 1, "access.enabled": true}
	t.Do(func(ctx context.Context) error {
		fixed, err := t.hub.PrepareHub(ctx)
		values = fixed.With(values)
		return err
	})
	t.sayHelm(t.hub, lab.HubRelease, values)
	t.Do(func(ctx context.Context) error { return t.hub.InstallHub(ctx, values) })
	t.AwaitOutput("kubectl get deployments -n "+lab.HubNamespace+onHub, "1/1")
}

func (t *tour) join() {
	t.Chapter("Join the clusters")
	t.Say("A token lets one cluster in, once. The spoke dials the hub, and gets a certificate.")
	t.onEachSpoke((*tour).joinOne)
	t.Say("\nedge-2 and edge-3 join in the same way, each with a token of its own.")
	for _, edge := range edges {
		t.Do(func(ctx context.Context) error { return t.hub.WaitConnected(ctx, edge.name) })
	}
	t.Run("kubectl get spokes --show-labels" + onHub)
}

func (t *tour) joinOne(i int) {
	printed := t.Run(fmt.Sprintf("hubward token create %s %s -o json%s", edges[i].name, edges[i].labels, onHub))
	var token lab.Token
	t.Do(func(context.Context) error { return json.Unmarshal([]byte(printed), &token) })
	values := token.Values().With(lab.Values{"discovery.apiAddress": t.spokes[i].Config.Host, "bundles.clusterRole": "cluster-admin", "bundles.namespaces[0]": "*"})
	values = values.With(lab.Values{"access.enabled": true, "access.bindings[0].group": "system:masters", "access.bindings[0].clusterRole": "cluster-admin"})
	t.sayHelm(t.spokes[i], lab.SpokeRelease, values)
	t.Do(func(ctx context.Context) error { return t.spokes[i].Install(ctx, lab.SpokeRelease, values) })
}

func (t *tour) sayHelm(cluster *lab.Cluster, release lab.Release, values lab.Values) {
	t.Say("\n$ helm upgrade --install %s %s -n %s --create-namespace \\", release.Name, release.Chart, release.Namespace)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		t.Say("    --set '%s=%v' \\", key, values[key])
	}
	t.Say("    --kubeconfig %s/%s.kubeconfig", Dir, cluster.Name)
}

func (t *tour) mirror() {
	t.Chapter("Give every node a registry mirror")
	t.Run("cat e2e/tour/mirror.yaml")
	t.Run("kubectl apply -f e2e/tour/mirror.yaml" + onHub)
	t.awaitReady(&hubv1.RegistryPolicy{}, "demo-mirror", 3, 9)
	t.Run("kubectl get registrypolicies" + onHub)

	t.Say("\nEach node's agent wrote it as its runtime reads it: containerd, CRI-O and Docker.")
	t.AwaitOutput("cat "+roots+"edge-1/node-a/etc/containerd/certs.d/docker.io/hosts.toml", "mirror.example.com")
	t.AwaitOutput("cat "+roots+"edge-2/node-b/etc/containers/registries.conf.d/zz-hubward-docker.io.conf", "mirror.example.com")
	t.AwaitOutput("cat "+roots+"edge-3/node-c/etc/docker/daemon.json", "mirror.example.com")
	t.Run("grep -r mirror.example.com " + roots + "edge-1/*/etc")
}

func (t *tour) tune() {
	const limits = "grep . " + roots + "*/node-a/proc/sys/fs/inotify/max_queued_events"
	t.Chapter("Tune the kernels of one region")
	t.Run("cat e2e/tour/tuning.yaml")
	t.Run("kubectl apply -f e2e/tour/tuning.yaml" + onHub)
	t.awaitReady(&hubv1.TuningPolicy{}, "demo-events", 2, 6)
	t.RunUntil(limits, "65536")
}

func (t *tour) drift() {
	const get = "kubectl get registryconfigs -o 'custom-columns=NAME:.metadata.name,UID:.metadata.uid,READY:.status.conditions[?(@.type==\"Ready\")].status'" + onEdge1
	t.Chapter("Delete a cluster's copy of the mirror, and see it return")
	t.Run(get)
	t.Run("kubectl delete registryconfig demo-mirror" + onEdge1)
	t.RunUntil(get, "True")
}

// withdraw leaves docker.io free, since the reader's first policy will name it.
func (t *tour) withdraw() {
	const daemonJSON = "cat " + roots + "edge-3/node-c/etc/docker/daemon.json"
	t.Chapter("Add another registry, delete the mirror, and see the nodes undo it")
	t.Run("kubectl apply -f e2e/tour/registry.yaml" + onHub)
	t.Run("kubectl delete registrypolicy demo-mirror" + onHub)
	t.awaitReady(&hubv1.RegistryPolicy{}, "demo-registry", 3, 9)
	t.Await(func(ctx context.Context) error {
		out, err := t.Shell(ctx, daemonJSON)
		if strings.Contains(out, "mirror.example.com") {
			return errors.New("the mirror is still in Docker's daemon.json")
		}
		return err
	})
	t.Run(daemonJSON)
}

func (t *tour) look() {
	t.Chapter("Look into the clusters from the hub")
	t.Say("The hub has no credential for them. Each cluster's own RBAC decides what you see.")
	t.awaitAccess()
	t.Run("hubward get deployments -n " + lab.SpokeNamespace + onHub)
	t.Run("hubward nodes --clusters region=us" + onHub)
}

func (t *tour) status() {
	t.Chapter("See the fleet at a glance")
	t.awaitReady(&hubv1.RegistryPolicy{}, "demo-registry", 3, 9)
	t.AwaitPolicies(onHub)
	t.Run("hubward status --kubeconfig " + Dir + "/kubeconfig")
	t.Say("\nThe fleet is still running. That kubeconfig has a context for each cluster, and")
	t.Say("nodes, logs and pids are beside it. Go on with docs/getting-started.md, or stop")
	t.Say("the fleet with `make demo-down`.")
}

// awaitAccess waits until the hub reaches every cluster's API server.
func (t *tour) awaitAccess() {
	for _, edge := range edges {
		t.Do(func(ctx context.Context) error { return t.hub.WaitAccess(ctx, edge.name) })
	}
}

// awaitRollback waits until the clusters that had a failed revision are ready without it.
func (t *tour) awaitRollback(policy string) {
	t.Quietly("kubectl wait --for 'jsonpath={.status.rollout.phase}=RolledBack' --timeout 2m" + policy)
}

// awaitReady waits until a policy is Ready on so many clusters and nodes.
func (t *tour) awaitReady(policy hubv1.Policy, name string, clusters, nodes int32) {
	t.Await(func(ctx context.Context) error {
		if err := t.hub.Client.Get(ctx, client.ObjectKey{Name: name}, policy); err != nil {
			return err
		}
		status, ready := policy.GetPolicyStatus(), int32(0)
		for _, count := range status.Nodes {
			ready += count.Ready
		}
		if meta.IsStatusConditionTrue(status.Conditions, "Ready") && status.Clusters.Ready == clusters && ready == nodes {
			return nil
		}
		found, err := yaml.Marshal(status)
		if err != nil {
			return err
		}
		return fmt.Errorf("%s is not Ready on %d clusters and %d nodes; its status is:\n%s", name, clusters, nodes, found)
	})
}
