// Package job upgrades the spoke's Helm release, and rolls it back unless the new spoke connects.
// It runs in the old version's image. Each phase is stored before it acts, and can be repeated,
// so a new pod goes on where one that died left off.
package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/release/common"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

const (
	// minPatience is the least time that an image gets to be pulled, and the old spoke to come back.
	minPatience = 5 * time.Minute

	// reconnectTime is how soon a spoke that has started finds a hub that is up: it takes
	// over the Lease, fills its cache, and dials.
	reconnectTime = 45 * time.Second
)

// errOver means that the record no longer has this Job's attempt running.
var errOver = errors.New("the attempt is over")

type job struct {
	hook.Env

	id string
}

// Upgrade is the task that carries out an attempt.
func Upgrade(ctx context.Context, env hook.Env) (string, error) {
	j := &job{Env: env, id: os.Getenv(attempt.IDVariable)}
	record, err := j.load(ctx)
	for err == nil && record.Attempt.Running() {
		a := record.Attempt
		fmt.Println(a.Phase, a.Version, a.Cause)
		if err := j.step(ctx, &a, record.Chart); err != nil {
			// The spoke tells the hub, if both still work.
			_, _ = j.update(ctx, func(r *attempt.Record) { r.Attempt.Error = text.Line(err.Error(), wire.MaxMessageBytes) })
			return "", err
		}
		record, err = j.update(ctx, func(r *attempt.Record) {
			// What a spoke has said before the release changes is no evidence afterwards.
			if r.Attempt, r.Link, r.Attempt.Error = a, (attempt.Link{}), ""; !a.Running() {
				r.Chart = nil
			}
		})
	}
	if errors.Is(err, errOver) {
		return "The attempt is over.", nil
	} else if err != nil {
		return "", err
	}
	return fmt.Sprint(record.Attempt.Phase, " ", record.Attempt.Cause), nil
}

func (j *job) load(ctx context.Context) (*attempt.Record, error) {
	record, err := attempt.Load(ctx, j.Client, j.Namespace)
	if err == nil && (record.Attempt.ID != j.id || !record.Attempt.Running()) {
		return nil, errOver
	}
	return record, err
}

func (j *job) update(ctx context.Context, change func(*attempt.Record)) (record *attempt.Record, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if record, err = j.load(ctx); err != nil {
			return err
		}
		change(record)
		return record.Save(ctx, j.Client)
	})
	return record, err
}

// step carries out the attempt's phase, and sets the next.
func (j *job) step(ctx context.Context, a *attempt.Attempt, chart []byte) error {
	if a.Phase == attempt.Pending {
		a.Phase = attempt.Preparing
		return nil
	}
	r, err := j.release(ctx, a)
	switch {
	case err != nil:
	case a.Phase == attempt.Preparing:
		err = j.prepare(ctx, a, r)
	case a.Phase == attempt.Upgrading:
		err = j.upgrade(ctx, a, r, chart)
	default:
		err = j.rollBack(ctx, a, r)
	}
	if _, refused := errors.AsType[refusal](err); refused && a.Phase == attempt.Preparing {
		end(a, attempt.Refused, err.Error())
	} else if refused {
		end(a, attempt.Failed, err.Error())
		a.Inconclusive = false
	} else {
		return err
	}
	return nil
}

func end(a *attempt.Attempt, phase attempt.Phase, cause string) {
	a.Phase, a.Cause = phase, text.Line(cause, wire.MaxMessageBytes)
}

func (j *job) deployment(ctx context.Context) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{}
	if err := j.Client.Get(ctx, client.ObjectKey{Namespace: j.Namespace, Name: names.Spoke}, deployment); err != nil {
		return nil, fmt.Errorf("reading the Deployment %s: %w", names.Spoke, err)
	}
	return deployment, nil
}

// release reads the spoke's release. Once the attempt has a base, it refuses one that somebody else has changed.
func (j *job) release(ctx context.Context, a *attempt.Attempt) (*release, error) {
	deployment, err := j.deployment(ctx)
	if err != nil {
		return nil, err
	}
	name, err := releaseName(deployment)
	if err != nil {
		return nil, err
	}
	r, err := openRelease(j.Namespace, name)
	if err == nil && a.Base > 0 && !r.isOurs(*a) {
		return nil, refuse("somebody else changed the Helm release %s meanwhile, so it is left as it is", name)
	}
	return r, err
}

// prepare gets the new chart, and checks all that can be checked with no change to the release.
func (j *job) prepare(ctx context.Context, a *attempt.Attempt, r *release) error {
	base := r.last()
	if base.Info.Status.IsPending() && time.Since(base.Info.LastDeployed) < hookTimeout {
		return fmt.Errorf("somebody else's operation on the Helm release %s is %s", r.name, base.Info.Status)
	}
	if err := checkBase(base, a.Version); err != nil {
		return err
	}
	chart, err := j.fetchChart(ctx, a, valueOf(base, "image.repository")+":"+a.Version)
	if chart == nil {
		return err
	}
	// If the owner has changed the release during the pull, the phase begins again.
	if now, err := j.release(ctx, a); err != nil || now.last().Version != base.Version {
		return err
	}
	t, err := newTarget(chart, a.Version, base)
	if err != nil {
		return err
	}
	if err := checkDirection(r.history, t); err != nil {
		return err
	}
	if err := r.rehearse(ctx, t); err != nil {
		return err
	}
	// A pull can take minutes, in which the rollout may have failed elsewhere.
	var wanted spokev1.SpokeUpgradeList
	if err := j.Client.List(ctx, &wanted); err != nil {
		return fmt.Errorf("listing the SpokeUpgrades: %w", err)
	}
	if !slices.ContainsFunc(wanted.Items, func(u spokev1.SpokeUpgrade) bool { return u.Spec.Version == a.Version }) {
		return refuse("no SpokeUpgrade asks for %s any more", a.Version)
	}
	a.Phase, a.Base = attempt.Upgrading, base.Version
	a.Deadline = metav1.NewTime(time.Now().Add(hookTimeout + a.Timeout.Duration + a.Settle.Duration))
	return nil
}

// fetchChart has the new image store its chart, which shows that the cluster can pull and run it.
// If it cannot, fetchChart fails the attempt and returns nil.
func (j *job) fetchChart(ctx context.Context, a *attempt.Attempt, image string) ([]byte, error) {
	template, err := attempt.Template(ctx, j.Client, j.Namespace)
	if err != nil {
		return nil, err
	}
	export := a.Job(template, attempt.ExportTask, image)
	if err := j.Client.Create(ctx, export); client.IgnoreAlreadyExists(err) != nil {
		return nil, fmt.Errorf("creating the Job %s: %w", export.Name, err)
	}
	got, err := j.await(ctx, max(a.Timeout.Duration, minPatience), func(record *attempt.Record) (observation, error) {
		if len(record.Chart) > 0 {
			return observation{}, nil
		}
		pods, err := a.Pods(ctx, j.Client, j.Namespace, attempt.ExportTask)
		return observePods(pods, "it has not handed over its chart"), err
	})
	if err != nil {
		return nil, err
	}
	if err := j.Client.Delete(ctx, export, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("deleting the Job %s: %w", export.Name, err)
	}
	if got.problem != "" {
		end(a, attempt.Failed, fmt.Sprintf("the image %s does not run, so nothing was changed: %s", image, got.problem))
		// A cluster that has lost its hub may have lost its registry too.
		a.Inconclusive = got.interrupted || got.record.Link.Problem != ""
		return nil, nil
	}
	return got.record.Chart, nil
}

// upgrade applies the new chart, and waits for its spoke.
func (j *job) upgrade(ctx context.Context, a *attempt.Attempt, r *release, chart []byte) error {
	if r.last().Version > a.Base && r.last().Info.Status.IsPending() {
		if time.Now().After(a.Deadline.Time) {
			end(a, attempt.RollingBack, "the Job's pod kept ending before Helm had finished; it may need more memory than the spoke's resources give it")
			return nil
		}
		if err := r.dropLast(); err != nil {
			return err
		}
	}
	var failure error
	switch last := r.last(); {
	case last.Info.RollbackRevision == a.Base && last.Version > a.Base:
		return refuse("somebody else rolled the Helm release %s back", r.name)
	case last.Version == a.Base:
		var t *target
		if t, failure = newTarget(chart, a.Version, last); failure == nil {
			_, failure = r.upgrade(ctx, t, action.DryRunNone)
		}
	case last.Info.Status != common.StatusDeployed:
		failure = errors.New(last.Info.Description)
	}
	if failure != nil {
		end(a, attempt.RollingBack, "Helm: "+failure.Error())
		a.Inconclusive = true // Its dry run has passed.
		return nil            //nolint:nilerr // The failure is the attempt's cause, and the next phase deals with it.
	}

	got, err := j.await(ctx, min(a.Timeout.Duration+a.Settle.Duration, time.Until(a.Deadline.Time)), func(record *attempt.Record) (observation, error) {
		seen, err := j.observeRollout(ctx, a.Version)
		if seen.problem == "" {
			if seen = observeLink(record.Link, a.Version); seen.problem == "" && !record.Link.Settled {
				seen.problem = fmt.Sprintf("it has not stayed connected for %s", a.Settle.Duration)
			}
		}
		if seen.problem == "" && err == nil {
			seen, err = j.observeAgents(ctx, a.Version)
		}
		return seen, err
	})
	switch {
	case err != nil:
		return err
	case got.problem == "":
		a.Phase = attempt.Succeeded
	default:
		end(a, attempt.RollingBack, "the new spoke did not work: "+got.problem)
		a.Inconclusive = got.interrupted
	}
	return nil
}

// rollBack restores the old spoke. If that cannot connect either, the new one may not be to blame.
func (j *job) rollBack(ctx context.Context, a *attempt.Attempt, r *release) error {
	if err := r.rollBack(*a); err != nil {
		return err
	}
	old := attempt.Tag(a.Image)
	got, err := j.await(ctx, max(a.Timeout.Duration, minPatience), func(*attempt.Record) (observation, error) {
		seen, err := j.observeRollout(ctx, old)
		seen.hopeless = false // The old pod may have restarted long ago.
		return seen, err
	})
	if err == nil && got.problem == "" {
		got, err = j.await(ctx, min(a.Timeout.Duration, reconnectTime), func(record *attempt.Record) (observation, error) {
			return observeLink(record.Link, old), nil
		})
	}
	a.Phase, a.Inconclusive = attempt.Failed, a.Inconclusive || got.problem != ""
	return err
}
