package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/report"
	"github.com/hubward/hubward/hub/revision"
	"github.com/hubward/hubward/hub/rollout"
	"github.com/hubward/hubward/internal/digest"
	"github.com/hubward/hubward/internal/names"
)

// forecast is the hub as it is, and as it would be.
type forecast struct {
	before, after *placement.Catalog
	brake         rollout.Brake

	// entries are what each cluster last reported.
	entries map[string]map[digest.Digest]report.Entry
}

func newForecast(ctx context.Context, hub client.Client, hubNamespace string, proposed []client.Object, notes io.Writer) (*forecast, error) {
	fleet, err := readFleet(ctx, hub)
	if err != nil {
		return nil, err
	}
	f := &forecast{
		before: placement.NewCatalog(hubNamespace), after: placement.NewCatalog(hubNamespace),
		brake: readBrake(ctx, hub, hubNamespace), entries: map[string]map[digest.Digest]report.Entry{},
	}
	for name, r := range fleet.reports {
		if f.entries[name], err = report.Entries(&r); err != nil {
			return nil, err
		}
	}
	var live []client.Object
	for i := range fleet.spokes {
		live = append(live, &fleet.spokes[i])
	}
	for _, p := range fleet.policies {
		live = append(live, p.Policy)
	}

	// Whoever may not read the rest still gets an answer.
	add := func(what string, list client.ObjectList, opts ...client.ListOption) {
		if listErr := hub.List(ctx, list, opts...); apierrors.IsForbidden(listErr) {
			fmt.Fprintf(notes, "Assuming that there are no %s: %v\n", what, listErr)
		} else {
			err = cmp.Or(err, listErr, meta.EachListItem(list, func(item runtime.Object) error {
				if partial, ok := item.(*metav1.PartialObjectMetadata); ok {
					item = sharedStandIn(partial.Kind, partial)
				}
				live = append(live, item.(client.Object))
				return nil
			}))
		}
	}
	add("Contracts", &hubv1.ContractList{})
	add("revisions", &appsv1.ControllerRevisionList{}, client.InNamespace(hubNamespace), client.MatchingLabelsSelector{Selector: revision.Selector()})
	namespaces := sets.New[string]()
	for _, obj := range slices.Concat(live, proposed) {
		if _, ok := obj.(hubv1.Policy); ok {
			namespaces.Insert(cmp.Or(obj.GetNamespace(), hubNamespace))
		}
	}
	for _, namespace := range sets.List(namespaces) {
		for _, kind := range []string{"Secret", "ConfigMap"} {
			list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
			add("shared "+kind+"s in "+namespace, list, client.InNamespace(namespace), client.MatchingLabels{hubv1.ShareLabel: "true"})
		}
	}
	f.before.Add(live...)
	f.after.Add(slices.Concat(live, proposed)...)
	return f, err
}

// sharedStandIn is a Secret or ConfigMap without its content, which a forecast
// neither reads nor shows.
func sharedStandIn(kind string, obj metav1.Object) client.Object {
	meta := metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels()}
	if kind == "Secret" {
		return &corev1.Secret{ObjectMeta: meta}
	}
	return &corev1.ConfigMap{ObjectMeta: meta}
}

// readBrake returns the chart's thresholds, or failing that, the defaults.
func readBrake(ctx context.Context, hub client.Reader, namespace string) rollout.Brake {
	brake, settings := rollout.DefaultBrake, &corev1.ConfigMap{}
	_ = hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.HubConfigMap}, settings)
	for key, threshold := range map[string]*int{"brake.percent": &brake.Percent, "brake.clusters": &brake.Clusters} {
		if n, err := strconv.Atoi(settings.Data[key]); err == nil {
			*threshold = n
		}
	}
	return brake
}
