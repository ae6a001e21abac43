package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/charts"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/cli/release"
	"github.com/hubward/hubward/internal/text"
)

// chart is one of the two charts, as a cluster has it.
type chart struct {
	client.Client

	// side is "hub" or "spoke".
	side string

	// configMap is the chart's. The Deployment and its ServiceAccount have the same namespace
	// and name.
	configMap *corev1.ConfigMap
}

func (c chart) key() client.ObjectKey { return client.ObjectKeyFromObject(c.configMap) }

// lacks returns the finding for a missing object that the embedded chart has. It is only a
// warning if another version is installed, since that may not need the object.
func (c chart) lacks(message string) (finding, error) {
	embedded, err := release.Embedded(c.side)
	if err != nil {
		return finding{}, err
	}
	if installed := inspect.Version(c.configMap); installed != embedded.AppVersion() {
		return warn(message, fmt.Sprintf("this is what %s needs, and the cluster has %s: check again with that version of the CLI", embedded.AppVersion(), installed)), nil
	}
	return fail(message, "run helm upgrade --reuse-values on the "+c.side+"'s release, which puts it back"), nil
}

func (c chart) checkCRDs(ctx context.Context) (finding, error) {
	files, err := fs.ReadDir(charts.FS, path.Join(c.side, "templates", "crds"))
	if err != nil {
		return finding{}, err
	}
	var missing []string
	for _, file := range files {
		name, crd := strings.TrimSuffix(file.Name(), "yaml")+c.side+".hubward.dev", &apiextensionsv1.CustomResourceDefinition{}
		if err := c.Get(ctx, client.ObjectKey{Name: name}, crd); client.IgnoreNotFound(err) != nil {
			return finding{}, err
		}
		if crd.DeletionTimestamp != nil {
			return fail(name+" is being deleted", "let that end, by removing its objects' finalizers if need be, and then run helm upgrade --reuse-values"), nil
		}
		if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return c.lacks("the cluster does not serve " + text.Some(missing, maxListed))
	}
	return pass("all %d are established", len(files)), nil
}

func (c chart) checkController(ctx context.Context) (finding, error) {
	problem, err := inspect.Controller(ctx, c, c.key())
	if problem != nil {
		return fail(problem.Cause, problem.Fix), nil
	}
	return pass("%s runs in %s", inspect.Version(c.configMap), c.configMap.Namespace), err
}
