package kind

import "fmt"

// Commands for the policy of upgrade.yaml.
const (
	Upgrade = " spokeupgradepolicy/demo-upgrade"

	// BreakUpgrade names an image that does not start.
	BreakUpgrade = "kubectl patch" + Upgrade + ` --type merge --patch '{"spec": {"template": {"version": "` + BrokenTag + `"}}}'`

	// SpokeImage prints the image of edge-2's spoke.
	SpokeImage = "kubectl get deployment hubward-spoke -n hubward-spoke -o jsonpath={.spec.template.spec.containers[0].image}" + onEdge2
)

// Commands that reach the pod of chart.yaml on edge-1 through the hub. WriteKubeconfig comes first.
const (
	WriteKubeconfig = "hubward kubeconfig edge-1 >" + fleetKubeconfig
	LogsThroughHub  = throughHub + " logs deployment/demo-store"
	ExecThroughHub  = throughHub + " exec deployment/demo-store -- cat /www/index.html"

	ForwardThroughHub = "sh -c '" + throughHub + " port-forward service/demo-store 18080:80 >/dev/null 2>&1 &\n" +
		`    trap "kill $!" EXIT; curl --silent --show-error --retry 5 --retry-connrefused http://127.0.0.1:18080'`

	fleetKubeconfig = Dir + "/fleet.kubeconfig"
	throughHub      = "kubectl --kubeconfig " + fleetKubeconfig + " -n demo-store"
)

// ScaleSpoke returns the command that stops or starts a cluster's spoke, and so its link to the hub.
func ScaleSpoke(cluster Cluster, replicas int) string {
	return fmt.Sprintf("kubectl scale deployment/hubward-spoke -n hubward-spoke --replicas %d --context %s", replicas, cluster)
}

func (f *Fleet) reach() {
	f.Chapter("Reach a pod through the hub")
	f.Run(WriteKubeconfig)
	f.RunUntil(LogsThroughHub, "Listening on port 8080")
	f.RunUntil(ExecThroughHub, "Hello from edge-1")
	f.RunUntil(ForwardThroughHub, "Hello from edge-1")
}

func (f *Fleet) upgrade() {
	f.Chapter("Upgrade a spoke from the hub, once to an image that does not start")
	f.show("upgrade.yaml", "")
	f.Run("hubward rollout status --timeout 10m" + Upgrade)
	f.Run(BreakUpgrade)
	f.RunUntil("hubward explain --cluster edge-2"+Upgrade, "UpgradeFailed")

	f.Say("\nThe cluster has gone back by itself.")
	f.RunUntil(SpokeImage, ":"+NextTag)
	f.Run("kubectl apply -f " + Manifests + "upgrade.yaml")
}
