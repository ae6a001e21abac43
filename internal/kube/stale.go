package kube

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// ErrStale means that a cache does not show a change yet.
var ErrStale = errors.New("the cache is stale")

// StaleRetry is how soon a reconcile that met a stale cache is repeated. The watch
// event that updates the cache usually repeats it sooner.
const StaleRetry = time.Second

// IsStale reports whether err is ErrStale, or says that a write failed because its
// object was created, changed or deleted since it was read.
func IsStale(err error) bool {
	return errors.Is(err, ErrStale) || Outdated(err)
}

// Outdated reports whether a write failed because the object was made, changed
// or deleted since it was read.
func Outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// RequeueIfStale turns a stale cache into a quiet retry. It returns any other
// outcome of a reconcile as it is.
func RequeueIfStale(result reconcile.Result, err error) (reconcile.Result, error) {
	if IsStale(err) {
		return reconcile.Result{RequeueAfter: StaleRetry}, nil
	}
	return result, err
}

// Behind reports whether resourceVersion a is older than b, of the same kind.
// A missing version is older than any other.
func Behind(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	if err != nil {
		return a != b && b != ""
	}
	return order < 0
}
