package kind

import "context"

const (
	onEdge1 = " --context edge-1"
	onEdge2 = " --context edge-2"
	ready   = " --for condition=Ready --timeout 10m"
)

// Commands for the broker of pulsar.yaml. Produce sends "hello" to the function,
// and Consume waits for one message from it.
const (
	AwaitBroker = "kubectl rollout status --timeout 10m" + broker
	Produce     = "kubectl exec" + broker + " -- bin/pulsar-client produce plain --messages hello"
	Consume     = "kubectl exec" + broker + " -- timeout 300 bin/pulsar-client consume loud --subscription-name demo --subscription-position Earliest"

	broker = " deployment/pulsar -n demo-pulsar" + onEdge1
)

// PullsFromMirror prints what containerd has asked of the mirror, without the agents' probes.
const PullsFromMirror = "docker logs " + Mirror + ` 2>&1 | grep containerd/ | grep -oE '(HEAD|GET) /v2/[^ ]+'`

// Tour shows each capability with real pods, on a fleet that Create has made.
func (f *Fleet) Tour() error {
	return f.Play(f.monitor, f.chart, f.reach, f.failOver, f.tenant, f.mirror, f.tune, f.trade, f.upgrade, f.function, f.recommend, f.status)
}

// with reports whether a chapter has its image.
func (f *Fleet) with(image string) (has bool) {
	f.Do(func(ctx context.Context) error {
		has = f.Has(ctx, image)
		return nil
	})
	return has
}

// show prints a manifest and applies it.
func (f *Fleet) show(manifest, where string) {
	f.Run("cat " + Manifests + manifest)
	f.Run("kubectl apply -f " + Manifests + manifest + where)
}

func (f *Fleet) monitor() {
	if f.with(Prometheus) {
		f.Say("\nPrometheus starts now, beside a workload that asks for too much. The last chapter needs its history.")
		f.Run("kubectl apply -f " + Manifests + "prometheus.yaml" + onEdge1)
	}
}

func (f *Fleet) mirror() {
	f.Chapter("Pull an image through a mirror")
	f.show("mirror.yaml", "")
	f.Run("kubectl wait registrypolicy/demo-mirror" + ready)
	f.Run("kubectl get registrypolicies")
	f.Run("docker exec " + Edge2.Node("control-plane") + " cat /etc/containerd/certs.d/registry.invalid/hosts.toml")
	f.show("mirrored-pod.yaml", onEdge2)
	f.Run("kubectl wait pod/demo-mirrored" + ready + onEdge2)
	f.RunUntil(PullsFromMirror, "/manifests/v1")
}

func (f *Fleet) tune() {
	read := func(node string) string { return "docker exec " + node + " sysctl net.core.somaxconn" }
	f.Chapter("Tune the kernels of one region")
	f.Run(read(Edge1.Node("worker")))
	f.show("tuning.yaml", "")
	f.Run("kubectl wait tuningpolicy/demo-backlog" + ready)
	f.RunUntil(read(Edge1.Node("worker")), "8192")
	f.Say("\nThe other region is as it was.")
	f.Run(read(Edge2.Node("control-plane")))
}

func (f *Fleet) trade() {
	const (
		file   = Dir + "/bought.kubeconfig"
		bought = " --kubeconfig " + file
	)
	f.Chapter("Buy another cluster's spare capacity, and run a pod in it")
	f.show("flavor.yaml", onEdge1)
	f.show("solver.yaml", onEdge2)
	f.Run("kubectl wait solver/demo-burst" + ready + onEdge2)
	f.Run("kubectl get contracts")
	f.Run("kubectl get secret demo-burst-kubeconfig -o go-template='{{.data.kubeconfig | base64decode}}'" + onEdge2 + " >" + file)
	f.Run("kubectl apply -f " + Manifests + "guest-pod.yaml" + bought)
	f.Run("kubectl wait pod/demo-guest" + ready + bought)
	f.RunUntil("kubectl logs demo-guest"+bought, Edge1.Node("worker"))
	f.RunToFail("kubectl get pods -n default"+bought, 1, "Forbidden")

	f.Say("\nThe contract grows, and the pod keeps running.")
	f.Run(`kubectl patch solver/demo-burst --type merge --patch '{"spec": {"request": {"cpu": "800m"}}}'` + onEdge2)
	f.RunUntil(`kubectl get resourcequota -o 'custom-columns=CPU:.status.hard.requests\.cpu'`+bought, "800m")
	f.RunUntil("kubectl get pod demo-guest"+bought, "Running")
}

func (f *Fleet) function() {
	f.Chapter("Process messages with a Pulsar function")
	if !f.with(Pulsar) {
		f.Say("Left out: there is no image of Pulsar.")
		return
	}
	f.Run("kubectl apply -f " + Manifests + "pulsar.yaml" + onEdge1)
	f.Run(AwaitBroker)
	f.show("function.yaml", "")
	f.Run("kubectl wait functionpolicy/demo-exclaim" + ready)
	f.Run("kubectl get functions,pods" + onEdge1)
	f.Run(Produce + " >/dev/null")
	f.RunUntil(Consume+" | grep content:", "hello!")
}

func (f *Fleet) recommend() {
	f.Chapter("Right-size a workload from its real usage")
	if !f.with(Prometheus) {
		f.Say("Left out: there is no image of Prometheus.")
		return
	}
	f.show("recommendation.yaml", "")
	f.Say("\nThe advice comes once Prometheus has watched for up to ten minutes.")
	f.AwaitOutput("kubectl get recommendations -n demo-shop -o jsonpath={.items[*].status.action}"+onEdge1, "Patch")
	f.Run("hubward recommendations" + onEdge1)
}

func (f *Fleet) status() {
	f.Chapter("See the fleet at a glance")
	f.AwaitPolicies("")
	f.Run("hubward status")
	f.Say("\nThe fleet is still running, and `hubward ui` shows it in a browser.")
	f.Say("`make kind-down` removes it.")
}
