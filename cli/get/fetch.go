package get

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

const (
	pageSize = "500"

	// maxColumns keeps one cluster from widening the rows of all the others without bound.
	maxColumns = 64

	acceptTable = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"
)

// found is one cluster's answer.
type found struct {
	lists []*list

	// absent says which kinds and named objects the cluster lacks.
	absent []string

	// warnings say which categories may lack some kinds.
	warnings []string

	// lines are the answer in a format that is no table and no List.
	lines []string
}

// list is a cluster's objects of one kind: whole, or as the rows of a table.
type list struct {
	kind       schema.GroupKind
	namespaced bool

	objects []unstructured.Unstructured
	columns []metav1.TableColumnDefinition
	rows    []row
}

type row struct {
	namespace string
	labels    map[string]string
	cells     []string
}

func (q query) fetch(ctx context.Context, config *rest.Config) (*found, error) {
	client, err := discovery.NewDiscoveryClientForConfig(withoutOwnTimeout(config))
	if err != nil {
		return nil, err
	}
	served, err := discover(ctx, client)
	if err != nil {
		return nil, err
	}
	f, present := &found{}, map[string]bool{}
	for _, word := range q.kinds {
		mappings, err := served.resolve(word)
		if err != nil {
			return nil, err
		} else if len(mappings) == 0 {
			f.absent = append(f.absent, "the kind "+word)
		}
		if _, isCategory := served.categories.Expand(word); isCategory && len(served.silent) > 0 {
			f.warnings = append(f.warnings, fmt.Sprintf("the category %s may have more kinds in an API group that does not answer: %s", word, strings.Join(served.silent, ", ")))
		}
		for _, mapping := range mappings {
			l := &list{kind: mapping.GroupVersionKind.GroupKind(), namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace}
			if slices.ContainsFunc(f.lists, func(other *list) bool { return other.kind == l.kind }) {
				continue
			}
			if err := q.fill(ctx, client.RESTClient(), mapping.Resource, l, present); err != nil {
				return nil, err
			}
			f.lists = append(f.lists, l)
		}
	}
	for _, name := range q.names {
		if !present[name] && len(f.lists) > 0 {
			f.absent = append(f.absent, "the object "+name)
		}
	}
	return f, nil
}

// withoutOwnTimeout keeps a discovery client from cutting off, after 32 s, a list for which --timeout has room.
func withoutOwnTimeout(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	if config.Timeout == 0 {
		config.Timeout = time.Hour
	}
	return config
}

// fill adds a kind's objects to l, and notes which of the query's names are present.
func (q query) fill(ctx context.Context, client rest.Interface, resource schema.GroupVersionResource, l *list, present map[string]bool) error {
	request := func() *rest.Request {
		r := client.Get().AbsPath("/apis", resource.Group, resource.Version)
		if resource.Group == "" {
			r = client.Get().AbsPath("/api", resource.Version)
		}
		if q.asTable {
			r.SetHeader("Accept", acceptTable)
		}
		return r.NamespaceIfScoped(q.namespace, l.namespaced && !q.allNamespaces).Resource(resource.Resource)
	}
	if len(q.names) == 0 {
		return l.addPages(ctx, request, q.labels, q.fields)
	}
	for _, name := range q.names {
		var err error
		before := len(l.objects) + len(l.rows)
		if l.namespaced && q.allNamespaces {
			err = l.addPages(ctx, request, "", fields.OneTermEqualSelector(metav1.ObjectNameField, name).String())
		} else {
			_, err = l.addPage(request().Name(name).Do(ctx))
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		present[name] = present[name] || len(l.objects)+len(l.rows) > before
	}
	return nil
}

func (l *list) addPages(ctx context.Context, request func() *rest.Request, labels, fields string) (err error) {
	for next := ""; ; {
		r := request()
		for name, value := range map[string]string{"labelSelector": labels, "fieldSelector": fields, "limit": pageSize, "continue": next} {
			if value != "" {
				r.Param(name, value)
			}
		}
		if next, err = l.addPage(r.Do(ctx)); err != nil || next == "" {
			return err
		}
	}
}

// addPage adds a Table, a list or one object, and returns the token of the next page.
func (l *list) addPage(result rest.Result) (next string, _ error) {
	if err := result.Error(); err != nil {
		return "", err
	}
	data, _ := result.Raw() // Its error is the one above, with less detail.
	var typ metav1.TypeMeta
	if err := json.Unmarshal(data, &typ); err != nil {
		return "", fmt.Errorf("reading its answer: %w", err)
	}
	if typ.GroupVersionKind() == metav1.SchemeGroupVersion.WithKind("Table") {
		return l.addTable(data)
	}
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, data)
	if err != nil {
		return "", fmt.Errorf("reading its answer: %w", err)
	}
	switch decoded := decoded.(type) {
	case *unstructured.UnstructuredList:
		l.objects, next = append(l.objects, decoded.Items...), decoded.GetContinue()
	case *unstructured.Unstructured:
		l.objects = append(l.objects, *decoded)
	}
	return next, nil
}

func (l *list) addTable(data []byte) (next string, _ error) {
	var table metav1.Table
	if err := json.Unmarshal(data, &table); err != nil {
		return "", fmt.Errorf("reading its table: %w", err)
	}
	if len(table.ColumnDefinitions) > maxColumns {
		return "", fmt.Errorf("its table has over %d columns; choose some with -o custom-columns", maxColumns)
	}
	if l.columns == nil {
		l.columns = table.ColumnDefinitions
	}
	for _, r := range table.Rows {
		var object metav1.PartialObjectMetadata
		_ = json.Unmarshal(r.Object.Raw, &object) // A row need not have one.
		added := row{namespace: object.Namespace, labels: object.Labels}
		for _, cell := range r.Cells {
			if cell == nil {
				cell = ""
			}
			added.cells = append(added.cells, fmt.Sprint(cell))
		}
		l.rows = append(l.rows, added)
	}
	return table.Continue, nil
}

// tabulate gives names and ages to the objects of a server that makes no tables.
func (l *list) tabulate() {
	if len(l.objects) > 0 && l.columns == nil {
		l.columns = []metav1.TableColumnDefinition{{Name: "Name", Format: "name"}, {Name: "Age"}}
	}
	for _, obj := range l.objects {
		age := unknownCell
		if created := obj.GetCreationTimestamp(); !created.IsZero() {
			age = duration.HumanDuration(time.Since(created.Time))
		}
		l.rows = append(l.rows, row{obj.GetNamespace(), obj.GetLabels(), []string{obj.GetName(), age}})
	}
	l.objects = nil
}
