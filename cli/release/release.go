// Package release installs the spoke's chart, as the helm CLI would, so that
// either can go on from where the other left off.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// Name is the spoke chart's name, and by default its release's.
const Name = "hubward-spoke"

const (
	// maxHistory and hookTimeout are the helm CLI's defaults.
	maxHistory  = 10
	hookTimeout = 5 * time.Minute

	// abandonedAfter is when an operation that is still pending is taken to
	// have been killed.
	abandonedAfter = 10 * time.Minute
)

// Helm names its field manager after the running program. Under any name but
// this, the helm CLI's next upgrade would conflict with every changed field.
func init() { kube.ManagedFieldsManager = "helm" }

// Release is one release on one cluster. It need not exist yet.
type Release struct {
	Name, Namespace string

	helm *action.Configuration

	// history is newest first.
	history []*releasev1.Release
}

// Open reads a release's history.
func Open(cluster genericclioptions.RESTClientGetter, namespace, name string) (*Release, error) {
	r := &Release{Name: name, Namespace: namespace, helm: action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))}
	if err := r.helm.Init(cluster, namespace, "secret"); err != nil {
		return nil, err
	}
	r.helm.KubeClient.(*kube.Client).Namespace = namespace
	stored, err := r.helm.Releases.History(name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("reading the Helm release %s: %w", r, err)
	}
	for _, one := range stored {
		r.history = append(r.history, one.(*releasev1.Release))
	}
	slices.SortFunc(r.history, func(a, b *releasev1.Release) int { return cmp.Compare(b.Version, a.Version) })
	return r, nil
}

func (r *Release) String() string { return r.Namespace + "/" + r.Name }

// Exists reports whether Apply would upgrade, and not install.
func (r *Release) Exists() bool {
	return len(r.history) > 0 && r.history[0].Info.Status != common.StatusUninstalled
}

// deployed returns the revision that is in effect, or nil. That may be a rollback which
// failed, as one does that would drop a CRD's fields: Helm applies the rest of it, and
// leaves no revision as deployed.
func (r *Release) deployed() *releasev1.Release {
	for _, revision := range r.history {
		info := revision.Info
		if info.Status == common.StatusDeployed || (info.Status == common.StatusFailed && strings.HasPrefix(info.Description, "Rollback")) {
			return revision
		}
	}
	return nil
}

// Values returns those that the owner gave to the revision that is in effect, if there is one.
func (r *Release) Values() map[string]any {
	if deployed := r.deployed(); deployed != nil {
		return deployed.Config
	}
	return nil
}

// Blocked says why no chart can be applied, even with --force.
func (r *Release) Blocked() error {
	if r.Exists() && r.history[0].Info.Status == common.StatusUninstalling {
		return fmt.Errorf("the Helm release %s is being uninstalled; wait for that to end, or if it was interrupted, "+
			"run against this cluster: helm uninstall %s --namespace %s", r, r.Name, r.Namespace)
	}
	return nil
}

// Check says why the chart should be applied only with --force.
func (r *Release) Check(c *chart.Chart) error {
	if !r.Exists() {
		return nil
	}
	if last := r.history[0].Info; last.Status.IsPending() && time.Since(last.LastDeployed) < abandonedAfter {
		return fmt.Errorf("the Helm release %s has been %s since %s; wait for that to end, or pass --force if it was killed",
			r, last.Status, last.LastDeployed.UTC().Format(time.RFC3339))
	}
	if deployed := r.deployed(); deployed != nil {
		has, err := version.ParseSemantic(deployed.Chart.Metadata.Version)
		if gets, getsErr := version.ParseSemantic(c.Metadata.Version); err == nil && getsErr == nil && gets.LessThan(has) {
			return fmt.Errorf("the Helm release %s has the chart %s, and this one is %s; use a newer CLI or --chart, or pass --force to downgrade", r, has, gets)
		}
	}
	return nil
}

// Apply installs or upgrades, and does not wait for pods. The values go on top
// of those that are in effect. A failed revision's are dropped, or a mistake
// would outlive its correction.
func (r *Release) Apply(ctx context.Context, c *chart.Chart, values map[string]any) error {
	// Server-side apply refuses unknown fields, so neither action needs the
	// seconds that fetching the OpenAPI document takes.
	if !r.Exists() {
		install := action.NewInstall(r.helm)
		install.ReleaseName, install.Namespace, install.CreateNamespace, install.Replace = r.Name, r.Namespace, true, true
		install.WaitStrategy, install.Timeout, install.DisableOpenAPIValidation = kube.HookOnlyStrategy, hookTimeout, true
		_, err := install.RunWithContext(ctx, c, values)
		return err
	}
	if last := r.history[0]; last.Info.Status.IsPending() {
		last.SetStatus(common.StatusFailed, "Abandoned")
		if err := r.helm.Releases.Update(last); err != nil {
			return err
		}
	}
	values = loader.MergeMaps(r.Values(), values)
	upgrade := action.NewUpgrade(r.helm)
	upgrade.Namespace, upgrade.ResetValues, upgrade.MaxHistory = r.Namespace, true, maxHistory
	upgrade.WaitStrategy, upgrade.Timeout, upgrade.DisableOpenAPIValidation = kube.HookOnlyStrategy, hookTimeout, true
	_, err := upgrade.RunWithContext(ctx, r.Name, c, values)
	return err
}
