package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube/watchguard"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/internal/text"
)

const (
	callTimeout = 15 * time.Second

	// A program that fights the agent over a setting gets an event a minute.
	eventInterval, eventBurst = time.Minute, 20
)

// api is everything that the agent asks of the API server.
type api struct {
	node        string
	spoke, core rest.Interface
	events      *rate.Limiter
	refusals    rate.Sometimes

	// unpooled opens a new connection for each request.
	unpooled rest.Interface
}

func newAPI(config *rest.Config, node string) (*api, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{}, &corev1.SecretList{}, &corev1.Event{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	if err := spokev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	clientFor := func(path string, version schema.GroupVersion, protocols ...string) (rest.Interface, error) {
		config := rest.CopyConfig(config)
		config.NextProtos = protocols
		config.APIPath, config.GroupVersion, config.QPS = path, &version, -1
		config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		return rest.RESTClientFor(config)
	}
	spoke, spokeErr := clientFor("/apis", spokev1.GroupVersion)
	core, coreErr := clientFor("/api", corev1.SchemeGroupVersion)
	unpooled, unpooledErr := clientFor("/apis", spokev1.GroupVersion, "http/1.1")
	if err := errors.Join(spokeErr, coreErr, unpooledErr); err != nil {
		return nil, fmt.Errorf("building the API client: %w", err)
	}
	return &api{
		node: node, spoke: spoke, core: core, unpooled: unpooled,
		events: rate.NewLimiter(rate.Every(eventInterval), eventBurst), refusals: rate.Sometimes{Interval: eventInterval},
	}, nil
}

func (a *api) watchState(ctx context.Context, changed func(*spokev1.NodeState)) {
	watch(ctx, cache.NewListWatchFromClient(a.spoke, "nodestates", "", named(a.node)), &spokev1.NodeState{}, changed)
}

func (a *api) watchSecret(ctx context.Context, changed func(nodestate.AgentSecret)) {
	watch(ctx, cache.NewListWatchFromClient(a.core, "secrets", names.Agent, named(names.Agent)), &corev1.Secret{},
		func(secret *corev1.Secret) { changed(secret.Data) })
}

func named(name string) fields.Selector {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, name)
}

// watch reports every version of an object, but not its deletion.
func watch[T runtime.Object](ctx context.Context, source cache.ListerWatcher, example T, changed func(T)) {
	informer := new(watchguard.Guard).NewInformer(source, example, 0, nil)
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(obj.(T)) },
		UpdateFunc: func(_, obj any) { changed(obj.(T)) },
	}) // Only a stopped informer refuses a handler.
	informer.RunWithContext(ctx)
}

// updateStatus leaves out the records if they make the NodeState too large to store.
func (a *api) updateStatus(ctx context.Context, state *spokev1.NodeState) error {
	err := a.putStatus(ctx, state)
	if isTooLarge(err) {
		state = state.DeepCopy()
		limitRecords(state.Status.Entries, 0)
		err = a.putStatus(ctx, state)
	}
	return err
}

// isTooLarge also recognises the errors of etcd and its client, which the API server returns as text.
func isTooLarge(err error) bool {
	return err != nil && (apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "message larger than max"))
}

func (a *api) putStatus(ctx context.Context, state *spokev1.NodeState) error {
	return a.spoke.Put().Resource("nodestates").Name(state.Name).SubResource("status").Body(state).Timeout(callTimeout).Do(ctx).Error()
}

// ping calls the API server over a new connection, because an open one can survive a change that breaks
// new ones. Any response below 500 counts as success.
func (a *api) ping(ctx context.Context) error {
	var code int
	err := a.unpooled.Get().Resource("nodestates").Name(a.node).SetHeader("Connection", "close").MaxRetries(0).Do(ctx).StatusCode(&code).Error()
	if code != 0 && code < http.StatusInternalServerError {
		return nil
	}
	return err
}

func (a *api) repaired(ctx context.Context, state *spokev1.NodeState, message string) {
	slog.InfoContext(ctx, "Repaired", "what", message)
	a.warn(ctx, state, reasons.Repaired, message)
}

// statusRefused records an event when the API server rejects a status write. It does nothing if the API
// server did not answer, because the event would fail too.
func (a *api) statusRefused(ctx context.Context, state *spokev1.NodeState, err error) {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		a.refusals.Do(func() {
			a.warn(ctx, state, reasons.StatusRefused, "the agent cannot write this NodeState's status: "+err.Error())
		})
	}
}

// warn records an event, and does not wait for the API server.
func (a *api) warn(ctx context.Context, state *spokev1.NodeState, reason, message string) {
	if !a.events.Allow() {
		return
	}
	now := metav1.Now()
	event := &corev1.Event{
		// The events of cluster-scoped objects belong in this namespace.
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: names.Agent + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: spokev1.GroupVersion.String(), Kind: spokev1.NodeStateKind, Name: state.Name, UID: state.UID,
		},
		Source: corev1.EventSource{Component: names.Agent, Host: a.node},
		Type:   corev1.EventTypeWarning, Reason: reason, Message: text.Line(message, maxMessageBytes),
		Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}
	go func() {
		if err := a.core.Post().Namespace(event.Namespace).Resource("events").Body(event).Timeout(callTimeout).Do(ctx).Error(); err != nil {
			slog.ErrorContext(ctx, "Could not record an event", "error", err)
		}
	}()
}
