package feed

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/kube"
)

const (
	// relistAfter is how long a list is waited for. An object that was deleted
	// right after it was listed would otherwise be waited for in vain.
	relistAfter = time.Second

	// restPerObject is some five times what it takes to list one.
	restPerObject = 200 * time.Microsecond
	maxRest       = 2 * time.Second
)

// input is one kind that the catalog depends on, and how far the catalog has
// got with it.
type input struct {
	list schema.GroupVersionKind
	opts []client.ListOption

	mu       sync.Mutex
	versions map[types.NamespacedName]string
}

func (in *input) saw(obj client.Object, deleted bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if deleted {
		delete(in.versions, client.ObjectKeyFromObject(obj))
	} else {
		in.versions[client.ObjectKeyFromObject(obj)] = obj.GetResourceVersion()
	}
}

// restAfter returns how long no list should follow those of the inputs. Proofs that
// are asked for one after another would otherwise cost the square of their number.
func restAfter(inputs ...*input) time.Duration {
	objects := 0
	for _, in := range inputs {
		in.mu.Lock()
		objects += len(in.versions)
		in.mu.Unlock()
	}
	return min(maxRest, time.Duration(objects)*restPerObject)
}

func (in *input) catchUp(ctx context.Context, api client.Reader) error {
	for {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(in.list)
		err := api.List(ctx, list, in.opts...)
		if apierrors.IsNotFound(err) {
			return nil // The CRD is gone, which must not stop the streams.
		}
		if err != nil {
			return err
		}
		err = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, relistAfter, true, func(context.Context) (bool, error) {
			return in.reached(list), nil
		})
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
}

// reached reports whether every listed object has been seen at that version or
// later, and every object that the list lacks was made after it.
func (in *input) reached(list *metav1.PartialObjectMetadataList) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	listed := make(map[types.NamespacedName]bool, len(list.Items))
	for i := range list.Items {
		key := client.ObjectKeyFromObject(&list.Items[i])
		if kube.Behind(in.versions[key], list.Items[i].ResourceVersion) {
			return false
		}
		listed[key] = true
	}
	for key, version := range in.versions {
		if !listed[key] && !kube.Behind(list.ResourceVersion, version) {
			return false
		}
	}
	return true
}
