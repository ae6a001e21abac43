package bench

import (
	"context"
	"fmt"

	"k8s.io/client-go/discovery"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

// weigh adds up every object of the hub's API group, and the revisions, as JSON
// with their managed fields. That is how etcd holds a custom resource.
func (r *scaleRun) weigh(ctx context.Context) error {
	api, err := discovery.NewDiscoveryClientForConfig(r.hub.Config)
	if err != nil {
		return err
	}
	group, err := api.ServerResourcesForGroupVersion(hubv1.GroupVersion.String())
	if err != nil {
		return err
	}
	paths := []string{"/apis/apps/v1/namespaces/" + lab.HubNamespace + "/controllerrevisions"}
	for _, resource := range group.APIResources {
		if resource.SingularName != "" { // A subresource has none.
			paths = append(paths, "/apis/"+group.GroupVersion+"/"+resource.Name)
		}
	}
	total := 0
	for _, path := range paths {
		list, err := api.RESTClient().Get().AbsPath(path).DoRaw(ctx)
		if err != nil {
			return fmt.Errorf("listing %s: %w", path, err)
		}
		total += len(list)
	}
	r.BytesPerPair = float64(total) / r.pairs()
	return nil
}
