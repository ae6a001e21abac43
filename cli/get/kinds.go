package get

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"
)

// catalog is what one cluster serves. Each cluster is asked for its own, because they have
// different CRDs and versions.
type catalog struct {
	mapper     meta.RESTMapper
	categories restmapper.CategoryExpander

	// silent are the API groups whose kinds are not known, because their servers are down.
	silent []string
}

// discovered repeats one answer for the mapper, its short names and its categories.
type discovered struct {
	discovery.DiscoveryInterface

	groups    []*metav1.APIGroup
	resources []*metav1.APIResourceList
}

func (d discovered) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	return d.groups, d.resources, nil
}

func discover(ctx context.Context, client *discovery.DiscoveryClient) (*catalog, error) {
	c := &catalog{}
	groups, resources, err := client.ServerGroupsAndResourcesWithContext(ctx)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version := range partial.Groups {
			c.silent = append(c.silent, version.Group)
		}
		slices.Sort(c.silent)
		c.silent = slices.Compact(c.silent)
	} else if err != nil {
		return nil, fmt.Errorf("discovering its kinds: %w", err)
	}
	known := discovered{client, groups, resources}
	served, err := restmapper.GetAPIGroupResources(known)
	c.mapper = restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(served), known, nil)
	c.categories = restmapper.NewDiscoveryCategoryExpander(known)
	return c, err
}

// resolve reads a word as kubectl does: a plural, a singular, a short name or a category, with an
// optional version and group. It returns nothing if the cluster has no such kind.
func (c *catalog) resolve(word string) (mappings []*meta.RESTMapping, _ error) {
	if members, isCategory := c.categories.Expand(word); isCategory {
		for _, member := range members {
			mapping, err := c.mapping(member.WithVersion(""))
			if err != nil {
				return nil, err
			}
			mappings = append(mappings, mapping)
		}
		return mappings, nil
	}
	versioned, resource := schema.ParseResourceArg(strings.ToLower(word))
	if versioned != nil {
		if mapping, err := c.mapping(*versioned); err == nil {
			return append(mappings, mapping), nil
		}
	}
	mapping, err := c.mapping(resource.WithVersion(""))
	switch {
	case err == nil:
		return append(mappings, mapping), nil
	case !meta.IsNoMatchError(err):
		return nil, err
	}
	mayHaveIt := func(group string) bool { return resource.Group == "" || strings.HasSuffix(resource.Group, group) }
	if silent := slices.DeleteFunc(slices.Clone(c.silent), func(group string) bool { return !mayHaveIt(group) }); len(silent) > 0 {
		return nil, fmt.Errorf("it has no kind %s, unless in an API group that does not answer: %s", word, strings.Join(silent, ", "))
	}
	return nil, nil
}

func (c *catalog) mapping(resource schema.GroupVersionResource) (*meta.RESTMapping, error) {
	kind, err := c.mapper.KindFor(resource)
	if err != nil {
		return nil, err
	}
	return c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
}
