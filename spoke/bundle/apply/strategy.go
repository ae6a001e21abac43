package apply

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hubward/hubward/internal/bundle"
)

// staleStrategy returns the name of a workload's strategy field if the manifest ends rolling
// updates. The API server's defaults for those belong to no manager, so an apply keeps them, and
// is then refused for having them.
func staleStrategy(want, live *bundle.Object) string {
	for _, field := range []string{"strategy", "updateStrategy"} {
		wanted, _, _ := unstructured.NestedString(want.Object, "spec", field, "type")
		_, has, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", field, "rollingUpdate")
		if want.GroupVersionKind().Group == appsv1.GroupName && has && (wanted == "Recreate" || wanted == "OnDelete") {
			return field
		}
	}
	return ""
}

// replaceStrategy makes way for the apply of an object that has a staleStrategy.
func (s *Set) replaceStrategy(ctx context.Context, it *item) error {
	c := it.change
	if c.live == nil {
		return nil
	}
	field := staleStrategy(c.body, c.live)
	if field == "" {
		return nil
	}
	strategy, _, _ := unstructured.NestedFieldNoCopy(c.body.Object, "spec", field)
	value, err := json.Marshal(strategy)
	if err != nil {
		return err
	}
	return s.prepare(ctx, it, fmt.Appendf(nil,
		`[{"op":"replace","path":"/metadata/resourceVersion","value":%q},{"op":"replace","path":"/spec/%s","value":%s}]`, c.live.GetResourceVersion(), field, value))
}
