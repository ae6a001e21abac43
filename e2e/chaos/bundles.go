package chaos

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
	"github.com/hubward/hubward/e2e/chartrepo"
	"github.com/hubward/hubward/e2e/lab"
)

const (
	// fetchingName is the subject each of whose edits needs the repository.
	fetchingName = "staged-chart"

	// refetchWithin is the longest that the hub waits between two tries of a repository.
	refetchWithin = 30 * time.Second
)

// acceptBundles are the values with which a spoke takes both kinds.
var acceptBundles = lab.Values{"bundles.clusterRole": "cluster-admin", "bundles.namespaces": []string{metav1.NamespaceDefault}}

// failsIfPoisoned lets a poisoned revision be applied, and then fails it.
var failsIfPoisoned = []spokev1.HealthCheck{{APIVersion: "v1", Kind: "ConfigMap", Current: "true", Failed: "data.poisoned == 'true'"}}

// parts returns the names of the objects that only some of its revisions have.
func (r role) parts() []string {
	if r.picks || (r.form != manifests && r.form != chart) {
		return nil
	}
	return history.PartNames
}

// configMaps returns a revision's objects, as JSON. The first is the workload.
func (r role) configMaps(v history.Version) (objects [][]byte) {
	names := []string{r.name}
	for _, part := range r.parts() {
		if history.HasPart(v.Serial, part) {
			names = append(names, r.name+"-"+part)
		}
	}
	for _, name := range names {
		objects = append(objects, fmt.Appendf(nil,
			`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}, "data": {"path": "/r%s/", "poisoned": "%t"}}`, name, spell(v.Serial), v.Poisoned))
	}
	return objects
}

func (r role) manifestsSpec(v history.Version) spokev1.BundleSpec {
	spec := spokev1.BundleSpec{HealthChecks: failsIfPoisoned}
	for _, object := range r.configMaps(v) {
		spec.Manifests = append(spec.Manifests, runtime.RawExtension{Raw: object})
	}
	return spec
}

// chartSpec names a version of the chart that only this revision has. Its values only mark the spec.
func (r role) chartSpec(repository string, v history.Version) spokev1.ClusterBundleSpec {
	values := &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"serial": %q}`, spell(v.Serial))}
	return spokev1.ClusterBundleSpec{TargetNamespace: metav1.NamespaceDefault, BundleSpec: spokev1.BundleSpec{
		Chart: &spokev1.Chart{Repository: repository, Name: r.name, Version: chartVersion(v), Values: values}, HealthChecks: failsIfPoisoned,
	}}
}

func chartVersion(v history.Version) string { return fmt.Sprintf("%d.0.0", int(v.Serial)) }

// repository serves the charts, unless it is down.
type repository struct {
	*chartrepo.Repository

	down    atomic.Bool
	refused atomic.Int32
}

func (r *repository) serve(labDir string) error {
	dir := filepath.Join(labDir, "charts")
	r.Repository = chartrepo.Serve(dir, func(w http.ResponseWriter, _ *http.Request) bool {
		if !r.down.Load() {
			return false
		}
		r.refused.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	return os.MkdirAll(dir, 0o755)
}

// publish adds a version's chart, if it has one.
func (r *repository) publish(s *subject, v history.Version) error {
	if s.form != chart || v.Serial == 0 {
		return nil
	}
	files := []*archive.BufferedFile{{Name: "Chart.yaml", Data: fmt.Appendf(nil, "{apiVersion: v2, name: %s, version: %s}", s.name, chartVersion(v))}}
	for i, object := range s.configMaps(v) {
		files = append(files, &archive.BufferedFile{Name: fmt.Sprintf("templates/%d.json", i), Data: object})
	}
	loaded, err := loader.LoadFiles(files)
	if err == nil {
		_, err = r.Publish(loaded)
	}
	return err
}

// stopRepository has the hub ask for a new chart in vain.
func (r *run) stopRepository(ctx context.Context, f fault) error {
	r.repository.down.Store(true)
	defer r.repository.down.Store(false)
	if err := r.causeRefusal(ctx); err != nil {
		return err
	}
	r.count(f)
	sleep(ctx, f.lasts)
	r.allow(refetchWithin)
	return nil
}

func (r *run) causeRefusal(ctx context.Context) error {
	s := r.subjects[slices.IndexFunc(r.subjects, func(s *subject) bool { return s.name == fetchingName })]
	s.turn.Lock()
	defer s.turn.Unlock()
	before := r.repository.refused.Load()
	if err := r.edit(ctx, s, func(history.Version) history.Version { return r.everywhere(s) }); err != nil {
		return err
	}
	return await(ctx, "a request for a chart", func() bool { return r.repository.refused.Load() > before })
}

// releaseMismatches lists the clusters on which Helm's own library does not show a chart's last version as deployed.
func (r *run) releaseMismatches(s *subject, last history.Version) (found []string) {
	for _, spoke := range r.spokes {
		if s.form != chart || !last.Selects(spoke.Name) {
			continue
		}
		releases, err := spoke.History(lab.Release{Name: s.name, Namespace: metav1.NamespaceDefault})
		if err != nil {
			found = append(found, fmt.Sprintf("%s: the Helm release on %s: %v", s.name, spoke.Name, err))
		} else if release := releases[len(releases)-1]; !deploys(release, last) {
			found = append(found, fmt.Sprintf("%s: the Helm release on %s is %s with the chart %s", s.name, spoke.Name, release.Info.Status, release.Chart.Metadata.Version))
		}
	}
	return found
}

func deploys(release *releasev1.Release, v history.Version) bool {
	return release.Info.Status == common.StatusDeployed && release.Chart.Metadata.Version == chartVersion(v)
}
