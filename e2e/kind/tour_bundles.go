package kind

import "fmt"

// Commands for the policy of chart.yaml.
const (
	Store = " clusterbundlepolicy/demo-store"

	// BreakStore gives the chart a value on which its pod crashes.
	BreakStore = "kubectl patch" + Store + ` --type merge --patch '{"spec": {"template": {"chart": {"values": {"port": "eighty"}}}}}'`
)

// AsTenant makes kubectl the user of grant.yaml.
const AsTenant = " --as developer"

// AskStore returns the command that gets the page of chart.yaml's Service on a cluster.
func AskStore(cluster Cluster) string {
	return fmt.Sprintf("kubectl get --raw /api/v1/namespaces/demo-store/services/demo-store:80/proxy/ --context %s", cluster)
}

// AskSearch returns the command that gets the page of picked.yaml's pod on a cluster.
func AskSearch(cluster Cluster) string {
	return fmt.Sprintf("kubectl get --raw /api/v1/namespaces/default/pods/demo-search:8080/proxy/ --context %s", cluster)
}

// startRepository serves the chart in the folder shop from a pod of the hub cluster.
func (f *Fleet) startRepository() {
	const charts = Dir + "/charts"
	f.Chapter("Start a chart repository that only the hub can reach")
	f.Run("helm package " + Manifests + "shop --destination " + charts)
	f.Run("helm repo index " + charts)
	f.Run("kubectl create configmap demo-charts --from-file " + charts)
	f.Run("kubectl apply -f " + Manifests + "repository.yaml")
	f.Run("kubectl wait pod/demo-charts" + ready)
}

func (f *Fleet) chart() {
	f.Chapter("Ship a chart with a hook, crash it on the canary, and see it rolled back")
	f.show("chart.yaml", "")
	f.Run("hubward rollout status --timeout 10m" + Store)
	f.Run("kubectl logs job/demo-store-migrate -n demo-store" + onEdge1)

	f.Say("\nThe next revision crashes. The canary's old pod goes on serving, and edge-1 never gets it.")
	f.Run(BreakStore)
	f.RunToFail("hubward rollout status --timeout 10m"+Store, 2, "")
	f.RunUntil("helm history demo-store -n demo-store --kube-context edge-2", "Rollback complete")
	f.RunUntil(AskStore(Edge2), "Hello from edge-2")
	f.Run("kubectl apply -f " + Manifests + "chart.yaml")
}

func (f *Fleet) failOver() {
	f.Chapter("Run a pod on the best cluster, cut that off, and see it fail over")
	f.Run("kubectl apply -f " + Manifests + "picked.yaml")
	f.RunUntil(AskSearch(Edge1), "Served by edge-1")
	f.Run(ScaleSpoke(Edge1, 0))
	f.RunUntil(AskSearch(Edge2), "Served by edge-2")

	f.Say("\nThe old copy has served all along. It goes once its cluster is back.")
	f.Run(AskSearch(Edge1))
	f.Run(ScaleSpoke(Edge1, 1))
	f.Run("kubectl wait pod/demo-search --for delete --timeout 10m" + onEdge1)
}

func (f *Fleet) tenant() {
	f.Chapter("Give a team one region, and nothing more")
	f.Run("kubectl apply -f " + Manifests + "grant.yaml")
	f.RunUntil("kubectl apply -f "+Manifests+"tenant.yaml"+AsTenant, "worker")
	f.Run("kubectl wait bundlepolicy/worker -n demo-team" + ready + AsTenant)
	f.Say("\nThe policy selects every cluster, and reaches only edge-1.")
	f.RunUntil("kubectl logs worker -n demo-team"+onEdge1, "65534")
	f.RunToFail("kubectl get namespace demo-team"+onEdge2, 1, "NotFound")

	f.Say("\nA privileged pod is refused.")
	f.Run("kubectl apply -f " + Manifests + "tenant-escape.yaml" + AsTenant)
	f.RunUntil("kubectl get bundlepolicy/escape -n demo-team -o 'jsonpath={.status.conditions[?(@.type==\"Stalled\")].message}'"+AsTenant, "privileged")
	f.Run("kubectl delete -f " + Manifests + "tenant-escape.yaml" + AsTenant)
}
