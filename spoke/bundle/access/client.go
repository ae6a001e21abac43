// Package access reaches a cluster as the identity that applies a bundle. Every read, write
// and watch of a bundle's objects is impersonated, so the cluster's RBAC has the last word.
package access

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/spoke/bundle/inventory"
)

// callTimeout is that of the API server. Helm's storage and lookups take no context.
const callTimeout = time.Minute

// Client acts for one bundle.
type Client struct {
	// Key is the bundle's. One that has a namespace may act only there.
	Key kinds.Key

	Config   *rest.Config
	Typed    kubernetes.Interface
	Metadata metadata.Interface
	Kinds    *Kinds

	dynamic, streaming dynamic.Interface
	watches            *Watches
}

// ServiceAccount returns the name under which a bundle is applied. The ServiceAccount is in the
// spoke's namespace, where no user of another namespace can create it or get a token for it.
func ServiceAccount(key kinds.Key) string {
	if key.Namespace == "" {
		return "cluster-bundles"
	}
	return "bundles-" + key.Namespace
}

// NewClient returns the client of one bundle. own is the spoke's configuration, and namespace its namespace.
func NewClient(own *rest.Config, namespace string, key kinds.Key, kinds *Kinds, watches *Watches) (c *Client, err error) {
	config := rest.CopyConfig(own)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + namespace + ":" + ServiceAccount(key)}
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	c = &Client{Key: key, Config: rest.CopyConfig(config), Kinds: kinds, watches: watches}
	c.Config.Timeout = callTimeout
	if c.streaming, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return nil, err
	}
	if c.Metadata, err = metadata.NewForConfig(c.Config); err != nil {
		return nil, err
	}
	c.Typed, err = kubernetes.NewForConfig(c.Config)
	return c, err
}

// Mark labels an object for the watches, and names the bundle on it.
func (c *Client) Mark(obj metav1.Object) {
	obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{spokev1.BundleLabel: c.Key.ID().String()}))
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{spokev1.BundleLabel: c.Key.String()}))
}

// MarkOf returns the bundle that an object names. An operator may copy the mark to its own
// objects, so one that has a controller names none.
func MarkOf(obj metav1.Object) (kinds.Key, bool) {
	key, marked := kinds.ParseKey(obj.GetAnnotations()[spokev1.BundleLabel])
	return key, marked && metav1.GetControllerOf(obj) == nil
}

// Get returns an object, or nil if there is none.
func (c *Client) Get(ctx context.Context, resource Resource, id inventory.ID) (*unstructured.Unstructured, error) {
	obj, err := c.dynamic.Resource(resource.GroupVersionResource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

// Apply is a server-side apply that takes the object's fields from any other manager.
func (c *Client) Apply(ctx context.Context, resource Resource, obj *unstructured.Unstructured, manager string, dryRun ...string) (*unstructured.Unstructured, error) {
	return c.dynamic.Resource(resource.GroupVersionResource).Namespace(obj.GetNamespace()).
		Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: dryRun})
}

// Create creates an object.
func (c *Client) Create(ctx context.Context, resource Resource, obj *unstructured.Unstructured, manager string, dryRun ...string) error {
	_, err := c.dynamic.Resource(resource.GroupVersionResource).Namespace(obj.GetNamespace()).
		Create(ctx, obj, metav1.CreateOptions{FieldManager: manager, DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	return err
}

// Patch applies a JSON patch.
func (c *Client) Patch(ctx context.Context, resource Resource, id inventory.ID, patch []byte, manager string) (*unstructured.Unstructured, error) {
	return c.dynamic.Resource(resource.GroupVersionResource).Namespace(id.Namespace).Patch(ctx, id.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: manager})
}

// Delete deletes this very object, and no other of its name. It returns the object if a
// finalizer or a grace period still holds it.
func (c *Client) Delete(ctx context.Context, resource Resource, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if live.GetDeletionTimestamp() != nil {
		return live, nil
	}
	err := c.dynamic.Resource(resource.GroupVersionResource).Namespace(live.GetNamespace()).Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(live.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return live, err
	}
	left, err := c.Get(ctx, resource, inventory.IDOf(live))
	if left != nil && left.GetUID() != live.GetUID() {
		left = nil
	}
	return left, err
}

// Locate returns an object's resource, and gives the object its namespace: none for a
// cluster-scoped kind, and the default for one that names none.
func (c *Client) Locate(ctx context.Context, obj *unstructured.Unstructured, namespace string) (Resource, error) {
	resource, err := c.Kinds.Lookup(ctx, obj.GroupVersionKind())
	switch {
	case err != nil:
	case !resource.Namespaced:
		obj.SetNamespace("")
	case obj.GetNamespace() == "":
		obj.SetNamespace(namespace)
	}
	return resource, err
}

// CheckScope returns an error if an object lies beyond a Bundle's namespace. RBAC would refuse it
// too, but with a message that does not name the fix.
func (c *Client) CheckScope(id inventory.ID) error {
	if c.Key.Namespace == "" || id.Namespace == c.Key.Namespace {
		return nil
	}
	return fmt.Errorf("a Bundle can touch nothing outside its namespace %s; use a ClusterBundle for that", c.Key.Namespace)
}

// LacksRight reports whether RBAC, and not an admission rule, has refused a call.
func LacksRight(err error) bool {
	return apierrors.IsForbidden(err) && (strings.Contains(err.Error(), `" cannot `) || strings.Contains(err.Error(), "attempting to grant RBAC permissions"))
}
