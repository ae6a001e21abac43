package tour

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/chartrepo"
)

func (t *tour) baseline() {
	const site = "kubectl get configmap site -n demo-platform -o 'jsonpath={.data}'" + onEdge1
	t.Chapter("Ship a baseline of plain manifests")
	t.Run("cat e2e/tour/baseline.yaml")
	t.Run("kubectl apply -f e2e/tour/baseline.yaml" + onHub)
	t.awaitReady(&hubv1.ClusterBundlePolicy{}, "demo-baseline", 3, 0)
	t.Run(site)
	t.Say("\nAn edit on the cluster is put back at once.")
	t.Run(`kubectl patch configmap site -n demo-platform -p '{"data":{"region":"moon"}}'` + onEdge1)
	t.RunUntil(site, `"region":"eu"`)
}

func (t *tour) chart() {
	const policy = " clusterbundlepolicy/demo-store" + onHub
	t.Chapter("Ship a Helm chart, break it on the canary, and see it rolled back")
	t.Say("The chart e2e/tour/shop is in a repository on loopback. Only the hub fetches from it.")
	t.Do(t.publishChart)
	t.Run("cat " + Dir + "/chart.yaml")
	t.Run("kubectl apply -f " + Dir + "/chart.yaml" + onHub)
	t.Run("hubward rollout status --timeout 2m" + policy)
	t.RunUntil("hubward explain --cluster edge-1"+policy+" | head -12", "Deployment demo-platform/demo-store")

	t.Say("\nThe next revision has a value on which the pod crashes.")
	t.RunToFail("hubward diff -f "+Dir+"/chart-broken.yaml"+onHub, 1, "")
	t.Run("kubectl apply -f " + Dir + "/chart-broken.yaml" + onHub)
	t.RunToFail("hubward rollout status --timeout 2m"+policy, 2, "")
	t.awaitRollback(policy)

	t.Say("\nThese are Helm's own records. Only the canary's release changed, and changed back.")
	t.awaitAccess()
	t.RunUntil("hubward get secrets -n demo-platform -l owner=helm,status=deployed -o 'jsonpath=revision {.items[*].metadata.labels.version}'"+onHub,
		"edge-1\trevision 3\nedge-2\trevision 1\nedge-3\trevision 1\n")
	t.Say("\nApplying the good revision again clears the failure.")
	t.Run("kubectl apply -f " + Dir + "/chart.yaml" + onHub)
	t.awaitReady(&hubv1.ClusterBundlePolicy{}, "demo-store", 3, 0)
}

// publishChart serves the chart for as long as the demo runs, and writes the two policies that name it.
func (t *tour) publishChart(context.Context) error {
	dir := filepath.Join(t.lab.Dir, "charts")
	chart, loadErr := loader.Load(filepath.Join(t.lab.Source, "e2e/tour/shop"))
	policy, readErr := os.ReadFile(filepath.Join(t.lab.Source, "e2e/tour/chart.yaml"))
	if err := errors.Join(loadErr, readErr, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	repository := chartrepo.Serve(dir, nil)
	policy = bytes.Replace(policy, []byte("REPOSITORY"), []byte(repository.URL), 1)
	_, err := repository.Publish(chart)
	return errors.Join(err,
		os.WriteFile(filepath.Join(t.lab.Dir, "chart.yaml"), policy, 0o644),
		os.WriteFile(filepath.Join(t.lab.Dir, "chart-broken.yaml"), bytes.Replace(policy, []byte(`"8080"`), []byte("eighty"), 1), 0o644))
}
