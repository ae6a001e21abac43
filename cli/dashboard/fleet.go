package dashboard

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/names"
)

// fleet is the hub's objects, laid out as the hub has them. It keeps what is
// costly from one update to the next: rendered templates and unpacked reports.
type fleet struct {
	namespace string

	// versions are those of the objects in the catalog.
	versions map[types.UID]string
	catalog  *placement.Catalog

	reports   map[string]unpackedReport
	contracts []*hubv1.Contract

	// missing are the kinds that cannot be read.
	missing sets.Set[string]
}

type unpackedReport struct {
	*hubv1.SpokeReport

	entries map[names.Digest]report.Entry
}

func newFleet(namespace string) *fleet {
	return &fleet{namespace: namespace, catalog: placement.NewCatalog(namespace)}
}

// update makes the fleet hold these objects, and no others.
func (f *fleet) update(objects []client.Object, missing sets.Set[string]) {
	var placed []client.Object
	versions, reports := map[types.UID]string{}, map[string]unpackedReport{}
	f.missing, f.contracts = missing, nil
	for _, obj := range objects {
		switch obj := obj.(type) {
		case *hubv1.SpokeReport:
			reports[obj.Name] = f.unpack(obj)
			continue
		case *hubv1.Contract:
			f.contracts = append(f.contracts, obj)
		}
		placed, versions[obj.GetUID()] = append(placed, obj), obj.GetResourceVersion()
	}

	for uid := range f.versions {
		if _, stays := versions[uid]; !stays {
			// A catalog that has no feed can only be added to.
			f.catalog, f.versions = placement.NewCatalog(f.namespace), nil
			break
		}
	}
	for _, obj := range placed {
		if version, has := f.versions[obj.GetUID()]; !has || version != obj.GetResourceVersion() {
			f.catalog.Add(obj)
		}
	}
	f.versions, f.reports = versions, reports
}

func (f *fleet) unpack(obj *hubv1.SpokeReport) unpackedReport {
	if known := f.reports[obj.Name]; known.SpokeReport == obj {
		return known
	}
	entries, _ := report.Entries(obj) // The hub, too, takes one that it cannot read for empty.
	return unpackedReport{obj, entries}
}
