package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube/starting"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

const (
	// maxHistory and hookTimeout are the helm CLI's defaults.
	maxHistory  = 10
	hookTimeout = 5 * time.Minute

	callTimeout = time.Minute

	releaseNameAnnotation = "meta.helm.sh/release-name"

	// keptCRD is in the message of the chart's admission policy for CRDs.
	keptCRD = "this CRD is kept"
)

// managers are the tools that would undo an upgrade, by a label or annotation that they put on the Deployment.
var managers = [][2]string{
	{"helm.toolkit.fluxcd.io/name", "Flux"},
	{"kustomize.toolkit.fluxcd.io/name", "Flux"},
	{"argocd.argoproj.io/tracking-id", "Argo CD"},
	{"argocd.argoproj.io/instance", "Argo CD"},
	{"objectset.rio.cattle.io/hash", "Fleet"},
	{spokev1.BundleLabel, "a bundle"},
}

// releaseName returns the Helm release of the spoke's Deployment, if nothing else manages that.
func releaseName(deployment metav1.Object) (string, error) {
	for _, manager := range managers {
		if deployment.GetLabels()[manager[0]] != "" || deployment.GetAnnotations()[manager[0]] != "" {
			return "", refuse("%s manages the spoke, and would undo an upgrade; change the version there", manager[1])
		}
	}
	name := deployment.GetAnnotations()[releaseNameAnnotation]
	if name == "" {
		return "", refuse("the spoke is not a Helm release; upgrade it in the way that it was installed")
	}
	return name, nil
}

// release is the spoke's Helm release.
type release struct {
	name string
	helm *action.Configuration

	// history is oldest first, and never empty.
	history []*releasev1.Release
}

func openRelease(namespace, name string) (*release, error) {
	// Under any other name, the owner's next `helm upgrade` would conflict with every changed field.
	kube.ManagedFieldsManager = "helm"
	flags := genericclioptions.NewConfigFlags(true)
	flags.Namespace, flags.WrapConfigFn = &namespace, func(config *rest.Config) *rest.Config {
		config.QPS, config.Timeout = -1, callTimeout
		starting.DoubtRefusals(config)
		return config
	}
	r := &release{name: name, helm: action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))}
	if err := r.helm.Init(flags, namespace, "secret"); err != nil {
		return nil, err
	}
	r.helm.KubeClient = keepFields{r.helm.KubeClient}
	stored, err := r.helm.Releases.History(name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("reading the Helm release %s: %w", name, err)
	}
	if len(stored) == 0 {
		return nil, refuse("the namespace %s has no Secrets of the Helm release %s; upgrade the spoke in the way that it was installed", namespace, name)
	}
	for _, revision := range stored {
		r.history = append(r.history, revision.(*releasev1.Release))
	}
	slices.SortFunc(r.history, func(a, b *releasev1.Release) int { return cmp.Compare(a.Version, b.Version) })
	return r, nil
}

func (r *release) last() *releasev1.Release { return r.history[len(r.history)-1] }

// isOurs reports whether every revision since the attempt's base is its upgrade or its rollback.
func (r *release) isOurs(a attempt.Attempt) bool {
	return r.last().Version >= a.Base && !slices.ContainsFunc(r.history, func(revision *releasev1.Release) bool {
		upgrade := revision.Version == a.Base+1 && chosenByUpgrade(revision) && versionOf(revision) == a.Version
		return revision.Version > a.Base && !upgrade && revision.Info.RollbackRevision != a.Base
	})
}

// dropLast deletes a revision that did not finish, so that the release is not locked and its operation can be repeated.
func (r *release) dropLast() error {
	if _, err := r.helm.Releases.Delete(r.name, r.last().Version); err != nil {
		return fmt.Errorf("deleting the unfinished revision %d of the Helm release %s: %w", r.last().Version, r.name, err)
	}
	r.history = r.history[:len(r.history)-1]
	return nil
}

func (r *release) upgrade(ctx context.Context, t *target, dryRun action.DryRunStrategy) (*releasev1.Release, error) {
	upgrade := action.NewUpgrade(r.helm)
	upgrade.Namespace, upgrade.ResetValues, upgrade.MaxHistory, upgrade.DryRunStrategy = r.last().Namespace, true, maxHistory, dryRun
	// Server-side apply refuses unknown fields, without the memory that the OpenAPI document takes.
	upgrade.WaitStrategy, upgrade.Timeout, upgrade.DisableOpenAPIValidation = kube.HookOnlyStrategy, hookTimeout, true
	upgrade.Labels = map[string]string{versionLabel: labelFor(t.version)}
	upgraded, err := upgrade.RunWithContext(ctx, r.name, t.chart, t.values)
	if err != nil {
		return nil, err
	}
	return upgraded.(*releasev1.Release), nil
}

// rehearse refuses an upgrade that Helm or the API server would fail halfway, or that would remove its own Job.
func (r *release) rehearse(ctx context.Context, t *target) error {
	err := r.dryRun(ctx, t)
	if _, unreachable := errors.AsType[net.Error](err); err == nil || unreachable ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsInternalError(err) {
		return err
	}
	return refuse("the chart of %s cannot be applied with this cluster's values: %w", t.version, err)
}

func (r *release) dryRun(ctx context.Context, t *target) error {
	rendered, err := r.upgrade(ctx, t, action.DryRunServer)
	if err != nil {
		return err
	}
	has, err := r.helm.KubeClient.Build(strings.NewReader(r.last().Manifest), false)
	if err != nil {
		return err
	}
	gets, err := r.helm.KubeClient.Build(strings.NewReader(rendered.Manifest), false)
	if err != nil {
		return err
	}
	for _, dropped := range has.Difference(gets) {
		if kind := dropped.Mapping.GroupVersionKind.Kind; dropped.Name == attempt.Name || (kind == "Deployment" && dropped.Name == names.Spoke) {
			return fmt.Errorf("it lacks the %s %s, which a rollback needs", kind, dropped.Name)
		}
	}
	changed := gets.Intersect(has)
	for _, info := range changed {
		if err := checkChange(info, r.last().Namespace); err != nil {
			return err
		}
	}
	// Only server-side apply has a dry run. A release that does not use it meets no conflicts.
	_, err = r.helm.KubeClient.Update(changed, changed, kube.ClientUpdateOptionDryRun(true), kube.ClientUpdateOptionServerSideApply(true, !appliesServerSide(r.last())))
	return err
}

func appliesServerSide(revision *releasev1.Release) bool {
	return revision.ApplyMethod == string(releasev1.ApplyMethodServerSideApply)
}

// rollBack returns to the attempt's base, unless it has already.
func (r *release) rollBack(a attempt.Attempt) error {
	if last := r.last(); last.Version > a.Base && last.Info.RollbackRevision == a.Base {
		if last.Info.Status == common.StatusDeployed {
			return r.blame(a)
		}
		if err := r.dropLast(); err != nil {
			return err
		}
	}
	rollback := action.NewRollback(r.helm)
	rollback.Version, rollback.WaitStrategy, rollback.Timeout = a.Base, kube.HookOnlyStrategy, hookTimeout
	rollback.ForceConflicts = appliesServerSide(r.last())
	if err := rollback.Run(r.name); err != nil {
		return fmt.Errorf("rolling the Helm release %s back to revision %d: %w", r.name, a.Base, err)
	}
	return r.blame(a)
}

// blame has `helm history` show the attempt's upgrade as failed, with the cause.
func (r *release) blame(a attempt.Attempt) error {
	for _, revision := range r.history {
		if revision.Version == a.Base+1 && revision.Info.RollbackRevision == 0 {
			revision.SetStatus(common.StatusFailed, "Upgrade failed: "+a.Cause)
			if err := r.helm.Releases.Update(revision); err != nil {
				return fmt.Errorf("marking revision %d of the Helm release %s as failed: %w", revision.Version, r.name, err)
			}
		}
	}
	return nil
}

// keepFields is Helm's client, but for a CRD that would lose fields: the chart's admission policy
// keeps that, which Helm would take for a failure, and then leave the newer version's objects behind.
type keepFields struct{ kube.Interface }

// Update implements kube.Interface.
func (c keepFields) Update(current, wanted kube.ResourceList, options ...kube.ClientUpdateOption) (*kube.Result, error) {
	isCRD := func(info *resource.Info) bool {
		return info.Mapping.GroupVersionKind.Kind == "CustomResourceDefinition"
	}
	others := func(all kube.ResourceList) kube.ResourceList { return all.Difference(all.Filter(isCRD)) }
	var errs []error
	for _, crd := range wanted.Filter(isCRD) {
		one := kube.ResourceList{crd}
		if _, err := c.Interface.Update(current.Intersect(one), one, options...); err != nil && !strings.Contains(err.Error(), keptCRD) {
			errs = append(errs, err)
		}
	}
	result, err := c.Interface.Update(others(current), others(wanted), options...)
	return result, errors.Join(append(errs, err)...)
}
