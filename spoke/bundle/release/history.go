// Package release keeps a chart's Helm release: its revisions, in Helm's own storage, and its hooks.
//
// Helm's install and upgrade block until they are done, cannot be stopped, and leave a release
// locked if the process dies. Here an operation is a list of steps, and the revision records how
// many are done. Each reconcile takes the steps that it can, so any process can go on with it.
package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	helmrelease "helm.sh/helm/v4/pkg/release"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

// The labels of a revision, besides spokev1.BundleLabel. They are a stored format.
const (
	// inputLabel has the digest of what the revision was rendered from, and its version. The helm
	// command copies labels to the revisions that it makes, whose version then does not fit.
	inputLabel = "hubward.dev/input"

	operationLabel = "hubward.dev/operation"

	// stepLabel counts the hooks of the operation that have succeeded.
	stepLabel = "hubward.dev/step"
)

// maxHistory is the default of the helm command.
const maxHistory = 10

// history is the revisions of one release, oldest first, as their Secrets' labels describe them.
type history struct {
	*apply.Cluster

	id        inventory.ID
	storage   *storage.Storage
	revisions []revision
}

type revision struct {
	secret  string
	version int
	status  common.Status

	// bundle is the label of the bundle that has the release, if any has had it.
	bundle string

	// input and operation are empty unless Hubward made the revision.
	input     string
	operation operation
}

func readHistory(ctx context.Context, cluster *apply.Cluster, id inventory.ID) (*history, error) {
	list, err := cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(id.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: labels.Set{"owner": "helm", "name": id.Name}.String()})
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", id, cluster.Explain(err))
	}
	h := &history{Cluster: cluster, id: id, storage: storage.Init(driver.NewSecrets(cluster.Typed.CoreV1().Secrets(id.Namespace)))}
	for _, secret := range list.Items {
		r := revision{secret: secret.Name, status: common.Status(secret.Labels["status"]), bundle: secret.Labels[spokev1.BundleLabel]}
		r.version, _ = strconv.Atoi(secret.Labels["version"])
		if input, ours := strings.CutSuffix(secret.Labels[inputLabel], fmt.Sprint("-", r.version)); ours {
			r.input, r.operation = input, operation(secret.Labels[operationLabel])
		}
		if r.secret == secretName(id.Name, r.version) {
			h.revisions = append(h.revisions, r)
		}
	}
	slices.SortFunc(h.revisions, func(a, b revision) int { return cmp.Compare(a.version, b.version) })
	return h, nil
}

func secretName(release string, version int) string {
	return fmt.Sprintf("%s.%s.v%d", storage.HelmStorageType, release, version)
}

// last returns the newest revision, or the zero value.
func (h *history) last() revision {
	if len(h.revisions) == 0 {
		return revision{}
	}
	return h.revisions[len(h.revisions)-1]
}

// installed reports whether the release exists, in whatever state.
func (h *history) installed() bool {
	return len(h.revisions) > 0 && h.last().status != common.StatusUninstalled
}

func (r revision) wasDeployed() bool {
	return r.status == common.StatusDeployed || r.status == common.StatusSuperseded
}

// lastGood returns the newest revision that was rendered from an input and deployed, or the zero value.
func (h *history) lastGood(input names.Digest) revision {
	for _, r := range slices.Backward(h.revisions) {
		if r.input == input.String() && r.wasDeployed() {
			return r
		}
	}
	return revision{}
}

func (h *history) load(version int) (*releasev1.Release, error) {
	stored, err := h.storage.Get(h.id.Name, version)
	if err != nil {
		return nil, fmt.Errorf("reading revision %d of the %s: %w", version, h.id, h.Explain(err))
	}
	return stored.(*releasev1.Release), nil
}

// write stores a revision, with create or update.
func (h *history) write(store func(helmrelease.Releaser) error, release *releasev1.Release) error {
	err := store(release)
	if err != nil && (apierrors.IsRequestEntityTooLargeError(err) || strings.Contains(err.Error(), "Too long")) {
		return problem.Stalled(reasons.TooLarge, "what the chart renders does not fit in the 1 MiB of a Helm release; turn parts of it off, or deliver them as a bundle of their own")
	} else if err != nil {
		return fmt.Errorf("writing revision %d of the %s: %w", release.Version, h.id, h.Explain(err))
	}
	return nil
}

// setStatus changes the status of a stored revision.
func (h *history) setStatus(version int, status common.Status, description string) error {
	release, err := h.load(version)
	if err != nil {
		return err
	}
	release.SetStatus(status, cmp.Or(description, release.Info.Description))
	return h.write(h.storage.Update, release)
}

// delete removes revisions, oldest first.
func (h *history) delete(ctx context.Context, revisions []revision) error {
	for _, r := range revisions {
		if err := h.Typed.CoreV1().Secrets(h.id.Namespace).Delete(ctx, r.secret, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting revision %d of the %s: %w", r.version, h.id, h.Explain(err))
		}
	}
	return nil
}

// trim makes room for one more revision. It spares the one that is deployed, and the one to which a rollback would return.
func (h *history) trim(ctx context.Context) error {
	good := h.lastGood(h.Inventory().Ready)
	oldest := slices.Clone(h.revisions[:max(0, len(h.revisions)+1-maxHistory)])
	return h.delete(ctx, slices.DeleteFunc(oldest, func(r revision) bool { return r.status == common.StatusDeployed || r == good }))
}

// Forget deletes the revisions of a release that a bundle no longer has, and drops it from the
// inventory. It runs no hook and deletes no object. A release that another bundle wants stays.
func Forget(ctx context.Context, cluster *apply.Cluster, id inventory.ID) error {
	if !cluster.Registry.WantedByAnother(id, cluster.Key) {
		h, err := readHistory(ctx, cluster, id)
		if err == nil && h.last().bundle == cluster.Key.ID().String() {
			err = h.delete(ctx, h.revisions)
		}
		if err != nil {
			return err
		}
	}
	inv := cluster.Inventory()
	inv.Releases = slices.DeleteFunc(inv.Releases, func(held inventory.ID) bool { return held == id })
	return cluster.Save(ctx)
}
