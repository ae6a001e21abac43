package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chartrepo"
)

// chartSamples is the most samples that make the chart's medians.
const chartSamples = 5

// hundredObjects is a chart's template. Its kinds need no controller to be ready.
const hundredObjects = `{{- range $i := until 25 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: part-{{ $i }}}
data: {settings: {{ repeat 1024 "s" }}}
---
apiVersion: v1
kind: Secret
metadata: {name: part-{{ $i }}}
stringData: {password: {{ repeat 32 "p" }}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: part-{{ $i }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: part-{{ $i }}}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
{{- end }}`

// configMapOf returns one of 1 KiB.
func configMapOf(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Data:       map[string]string{"settings": strings.Repeat("s", 1024)},
	}
}

// placeBundles times a bundle of one ConfigMap until that is on every spoke. The first starts their engines.
func (r *fleetRun) placeBundles(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	policies, err := observe(ctx, r.hub, &hubv1.ClusterBundlePolicy{})
	if err != nil {
		return err
	}
	configMaps := make([]*observer[*corev1.ConfigMap], r.Spokes)
	for i, spoke := range r.spokes {
		if configMaps[i], err = observe(ctx, spoke, &corev1.ConfigMap{}); err != nil {
			return err
		}
	}
	ready := func(p *hubv1.ClusterBundlePolicy) bool {
		return meta.IsStatusConditionTrue(p.Status.Conditions, "Ready") && int(p.Status.Clusters.Ready) == r.Spokes
	}
	var (
		took  []float64
		spent []Profile
	)
	for _, name := range series("bundle", warmUps+r.Samples) {
		manifest, err := json.Marshal(configMapOf(name))
		if err != nil {
			return err
		}
		policy := &hubv1.ClusterBundlePolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
		policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
		policy.Spec.Template.TargetNamespace, policy.Spec.Template.Manifests = metav1.NamespaceDefault, []runtime.RawExtension{{Raw: manifest}}
		cpu := r.meterAll()
		rest(ctx, gap)
		start := cpu.start()
		if err := r.hub.Client.Create(ctx, policy); err != nil {
			return err
		}
		for _, observer := range configMaps {
			if err := observer.await(ctx, func(*corev1.ConfigMap) bool { return true }, name); err != nil {
				return err
			}
		}
		took, spent = append(took, since(start)), append(spent, cpu.read())
		if err := errors.Join(cpu.err, policies.await(ctx, ready, name)); err != nil {
			return err
		}
	}
	r.Bundle, r.Profiles.Bundle = median(took[warmUps:]), mean(spent[warmUps:])
	return nil
}

// installCharts has a policy and the helm program take turns to install a chart from one repository on the
// first spoke. Each turn has a new version and a new namespace, so it includes the download.
func (r *fleetRun) installCharts(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dir, err := os.MkdirTemp("", "charts-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	repository, spoke := chartrepo.Serve(dir, nil), r.spokes[0]
	defer repository.Close()
	bundles, err := observe(ctx, spoke, &spokev1.ClusterBundle{})
	if err != nil {
		return err
	}
	var byPolicy, byHelm []float64
	for i, name := range series("chart", warmUps+min(r.Samples, chartSamples)) {
		version := fmt.Sprintf("1.0.%d", i)
		if err := publishChart(repository, version); err != nil {
			return err
		}
		policy := &hubv1.ClusterBundlePolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
		policy.Spec.Placement.ClusterNames, policy.Spec.Template.TargetNamespace = []string{spoke.Name}, name
		policy.Spec.Template.Chart = &spokev1.Chart{Repository: repository.URL, Name: "hundred", Version: version}
		rest(ctx, gap)
		start := time.Now()
		if err := r.hub.Client.Create(ctx, policy); err != nil {
			return err
		}
		if err := bundles.await(ctx, func(b *spokev1.ClusterBundle) bool { return meta.IsStatusConditionTrue(b.Status.Conditions, "Ready") }, name); err != nil {
			return err
		}
		byPolicy = append(byPolicy, since(start))

		helm := spoke.Command(ctx, r.opts.Helm, "install", name, "hundred", "--repo", repository.URL, "--version", version, "--namespace", "helm-"+name, "--create-namespace")
		helm.Env = append(helm.Env, "HELM_CACHE_HOME="+dir, "HELM_CONFIG_HOME="+dir, "HELM_DATA_HOME="+dir)
		rest(ctx, gap)
		start = time.Now()
		if out, err := helm.CombinedOutput(); err != nil {
			return fmt.Errorf("running %s, which -helm names: %w: %s", r.opts.Helm, err, out)
		}
		byHelm = append(byHelm, since(start))
	}
	r.Chart, r.HelmInstall = median(byPolicy[warmUps:]), median(byHelm[warmUps:])
	return nil
}

func publishChart(repository *chartrepo.Repository, version string) error {
	chart, err := loader.LoadFiles([]*archive.BufferedFile{
		{Name: "Chart.yaml", Data: fmt.Appendf(nil, "{apiVersion: v2, name: hundred, version: %s}", version)},
		{Name: "templates/objects.yaml", Data: []byte(hundredObjects)},
	})
	if err == nil {
		_, err = repository.Publish(chart)
	}
	return err
}

// floorConfigMaps writes the bundles' ConfigMaps straight to the spokes.
func (r *fleetRun) floorConfigMaps(ctx context.Context, round string) error {
	var (
		took  []float64
		spent []Profile
		cpu   = r.meterServers()
	)
	for _, name := range series("bundle-"+round, warmUps+r.Samples) {
		rest(ctx, gap/4) // Nothing follows such a write.
		start := cpu.start()
		err := parallel(ctx, r.Spokes, r.Spokes, func(ctx context.Context, i int) error {
			return r.spokes[i].Client.Create(ctx, configMapOf(name))
		})
		if err != nil {
			return err
		}
		took, spent = append(took, since(start)), append(spent, cpu.read())
	}
	if floor := median(took[warmUps:]); r.BundleFloor == 0 || floor < r.BundleFloor {
		r.BundleFloor, r.Profiles.FloorBundle = floor, mean(spent[warmUps:])
	}
	return cpu.err
}
