// Package remote asks the clusters' own API servers through the hub, many at once, and says
// which of them did not answer.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/hubward/hubward/internal/access"
)

// The defaults of --timeout and --concurrency.
const (
	DefaultTimeout     = 30 * time.Second
	DefaultConcurrency = 16
)

// ErrOff means that the hub serves no access to clusters.
var ErrOff = errors.New("the hub gives no access to clusters; set access.enabled=true in both charts, the hub's and each spoke's")

// Clusters are those that a command asks.
type Clusters struct {
	// Hub has the user's credentials for the hub.
	Hub   *rest.Config
	Names []string

	// Timeout is the time for one cluster, from when its turn begins. Zero sets no limit.
	Timeout     time.Duration
	Concurrency int
}

// Answer is what one cluster has answered.
type Answer[T any] struct {
	Cluster string
	Value   T
}

// Question asks one cluster. The config works only until it returns.
type Question[T any] func(ctx context.Context, cluster string, config *rest.Config) (T, error)

// CheckAccess returns ErrOff, or says why the hub cannot pass requests on at present.
func CheckAccess(ctx context.Context, hub *rest.Config) error {
	switch err := get(ctx, hub, "/apis/"+access.GroupVersion.String()); {
	case err == nil, apierrors.IsForbidden(err): // A user who may not discover it may still use it.
		return nil
	case apierrors.IsNotFound(err):
		return ErrOff
	case apierrors.IsServiceUnavailable(err):
		return fmt.Errorf("the hub's API server reaches no replica of the hub for %s: %w; check the hub with hubward doctor", access.GroupVersion.Group, err)
	default:
		return fmt.Errorf("checking the hub's access to clusters: %w", err)
	}
}

// Ask asks every cluster, and returns the answers and the failures in the order of the names.
func Ask[T any](ctx context.Context, clusters Clusters, question Question[T]) (answers []Answer[T], failures Failures) {
	values, errs := make([]T, len(clusters.Names)), make([]error, len(clusters.Names))
	var group errgroup.Group
	group.SetLimit(max(clusters.Concurrency, 1))
	for i, name := range clusters.Names {
		group.Go(func() error {
			values[i], errs[i] = AskOne(ctx, clusters, name, question)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	for i, name := range clusters.Names {
		if errs[i] != nil {
			failures = append(failures, Failure{name, errs[i].Error()})
		} else {
			answers = append(answers, Answer[T]{name, values[i]})
		}
	}
	return answers, failures
}

// AskOne asks one cluster, within the timeout of clusters.
func AskOne[T any](ctx context.Context, clusters Clusters, cluster string, question Question[T]) (value T, _ error) {
	if err := checkName(cluster); err != nil {
		return value, err
	}
	// client-go would log what the returned error says too.
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer cancel()
	if clusters.Timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, clusters.Timeout)
		defer stop()
	}
	config := access.Config(clusters.Hub, cluster)
	config.WarningHandler = rest.NoWarnings{}
	limits, err := newConfinement(ctx, config)
	if err != nil {
		return value, err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return confined{limits, next} })

	// Discovery drops the message of a refusal, and takes a 404 for an empty API. So the hub's
	// own refusals are fetched first, with a request that every cluster allows.
	if err = get(ctx, config, "/version"); err == nil {
		if value, err = question(ctx, cluster, config); apierrors.IsForbidden(err) {
			err = fmt.Errorf("%w; the cluster's owner grants rights with access.bindings in the spoke chart", err)
		}
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it did not answer within %s", clusters.Timeout)
	}
	return value, err
}

func get(ctx context.Context, config *rest.Config, path string) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return client.RESTClient().Get().AbsPath(path).MaxRetries(retries).Do(ctx).Error()
}

// retries is how often a request is repeated that a busy server has put off.
const retries = 3
