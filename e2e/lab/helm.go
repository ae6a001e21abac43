package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader"
	"helm.sh/helm/v4/pkg/kube"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"helm.sh/helm/v4/pkg/strvals"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Helm names its field manager after the running program. Under any name but
// this, the helm CLI could not upgrade a release that the lab installed.
func init() { kube.ManagedFieldsManager = "helm" }

// Values are a chart's values, keyed as `helm --set` spells them:
//
//	lab.Values{"controller.enabled": false, "accept.kinds": []string{"Tuning"}}
type Values map[string]any

// With returns v, overridden by other.
func (v Values) With(other Values) Values {
	merged := Values{}
	maps.Copy(merged, v)
	maps.Copy(merged, other)
	return merged
}

func (v Values) tree() (map[string]any, error) {
	tree := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(v)) {
		value, err := json.Marshal(v[key])
		if err == nil {
			err = strvals.ParseJSON(key+"="+string(value), tree)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the value %s: %w", key, err)
		}
	}
	return tree, nil
}

// Release is a chart, and where it is installed.
type Release struct {
	Name, Namespace string
	// Chart is the chart's folder, absolute or relative to the source tree.
	Chart string
}

// Install is `helm upgrade --install --reset-then-reuse-values`. It waits for
// CRDs, but not for pods. A namespace that it makes enforces the restricted Pod
// Security Standard.
func (c *Cluster) Install(ctx context.Context, release Release, values Values) error {
	if err := c.install(ctx, release, values); err != nil {
		return fmt.Errorf("installing %s on %s: %w", release.Chart, c.Name, err)
	}
	return await(ctx, "the CRDs of "+c.Name, c.crdsEstablished)
}

func (c *Cluster) install(ctx context.Context, release Release, values Values) error {
	loaded, err := c.lab.load(release)
	if err != nil {
		return err
	}
	tree, err := values.tree()
	if err != nil {
		return err
	}
	helm, err := c.helm(release.Namespace)
	if err != nil {
		return err
	}

	if _, err := helm.Releases.Last(release.Name); err == nil {
		upgrade := action.NewUpgrade(helm)
		upgrade.Namespace, upgrade.ResetThenReuseValues = release.Namespace, true
		upgrade.WaitStrategy, upgrade.DisableOpenAPIValidation = kube.HookOnlyStrategy, true
		_, err = upgrade.RunWithContext(ctx, release.Name, loaded, tree)
		return err
	} else if !errors.Is(err, driver.ErrReleaseNotFound) {
		return err
	}

	if err := c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   release.Namespace,
		Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	install := action.NewInstall(helm)
	install.ReleaseName, install.Namespace = release.Name, release.Namespace
	// Server-side apply refuses unknown fields anyway, without the seconds that
	// fetching the OpenAPI document takes.
	install.WaitStrategy, install.DisableOpenAPIValidation = kube.HookOnlyStrategy, true
	_, err = install.RunWithContext(ctx, loaded, tree)
	return err
}

// Rollback is `helm rollback`, to the revision before the last. It does not wait for pods.
func (c *Cluster) Rollback(release Release) error {
	helm, err := c.helm(release.Namespace)
	if err != nil {
		return err
	}
	rollback := action.NewRollback(helm)
	rollback.WaitStrategy = kube.HookOnlyStrategy
	return rollback.Run(release.Name)
}

// History is `helm history`, oldest first.
func (c *Cluster) History(release Release) ([]*releasev1.Release, error) {
	helm, err := c.helm(release.Namespace)
	if err != nil {
		return nil, err
	}
	stored, err := action.NewHistory(helm).Run(release.Name)
	releases := make([]*releasev1.Release, len(stored))
	for i := range stored {
		releases[i] = stored[i].(*releasev1.Release)
	}
	slices.SortFunc(releases, func(a, b *releasev1.Release) int { return a.Version - b.Version })
	return releases, err
}

// Template is `helm template`, which asks no cluster.
func (l *Lab) Template(ctx context.Context, release Release, values Values) (string, error) {
	loaded, err := l.load(release)
	if err != nil {
		return "", err
	}
	tree, err := values.tree()
	if err != nil {
		return "", err
	}
	install := action.NewInstall(action.NewConfiguration(action.ConfigurationSetLogger(l.log)))
	install.ReleaseName, install.Namespace, install.DryRunStrategy = release.Name, release.Namespace, action.DryRunClient
	// The helm program is built with its version of Kubernetes; a test is not.
	install.KubeVersion = &common.KubeVersion{Version: "v1.30.0", Major: "1", Minor: "30"}
	rendered, err := install.RunWithContext(ctx, loaded, tree)
	if err != nil {
		return "", err
	}
	result := rendered.(*releasev1.Release)
	documents := []string{result.Manifest}
	for _, hook := range result.Hooks {
		documents = append(documents, hook.Manifest)
	}
	return strings.Join(documents, "\n---\n"), nil
}

func (l *Lab) load(release Release) (chart.Charter, error) {
	if !filepath.IsAbs(release.Chart) {
		release.Chart = filepath.Join(l.Source, release.Chart)
	}
	return loader.Load(release.Chart)
}

func (c *Cluster) helm(namespace string) (*action.Configuration, error) {
	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig, flags.Namespace, flags.CacheDir = &c.Kubeconfig, &namespace, new(c.path("cache"))
	flags.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.QPS = -1
		return config
	}
	helm := action.NewConfiguration(action.ConfigurationSetLogger(c.lab.log))
	return helm, helm.Init(flags, namespace, "secret")
}

func (c *Cluster) crdsEstablished(ctx context.Context) error {
	var crds apiextensionsv1.CustomResourceDefinitionList
	if err := c.Client.List(ctx, &crds); err != nil {
		return err
	}
	for _, crd := range crds.Items {
		if !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
			return fmt.Errorf("%s is not established", crd.Name)
		}
	}
	return nil
}
