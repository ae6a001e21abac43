package doctor

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/charts"
	"github.com/hubward/hubward/internal/text"
)

const concurrentReviews = 8

// checkRBAC asks the API server about each right in the chart's roles, so it
// holds however they are granted.
func (c chart) checkRBAC(ctx context.Context) (finding, error) {
	account := c.key()
	needed, err := rights(c.side, account.Namespace)
	if err != nil {
		return finding{}, err
	}
	denied := make([]string, len(needed))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReviews)
	for i, right := range needed {
		group.Go(func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + account.Namespace + ":" + account.Name,
				Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + account.Namespace},
				ResourceAttributes: &right,
			}}
			err := c.Create(ctx, review)
			if !review.Status.Allowed {
				denied[i] = right.Verb + " " + path.Join(schema.GroupResource{Group: right.Group, Resource: right.Resource}.String(), right.Subresource, right.Name)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return finding{}, err
	}
	if denied = slices.DeleteFunc(denied, func(s string) bool { return s == "" }); len(denied) > 0 {
		return c.lacks(fmt.Sprintf("the ServiceAccount %s may not %s", account, text.Some(denied, maxListed)))
	}
	return pass("the ServiceAccount %s has all %d of its rights", account, len(needed)), nil
}

// rights returns what the embedded chart's generated roles grant.
func rights(side, namespace string) (all []authorizationv1.ResourceAttributes, _ error) {
	roles, err := template.New("roles.yaml").Funcs(template.FuncMap{"quote": strconv.Quote}).ParseFS(charts.FS, path.Join(side, "templates", "roles.yaml"))
	if err != nil {
		return nil, err
	}
	var rendered strings.Builder
	if err := roles.Execute(&rendered, map[string]map[string]string{"Release": {"Namespace": namespace}}); err != nil {
		return nil, err
	}
	for document := range strings.SplitSeq(rendered.String(), "\n---\n") {
		var role rbacv1.Role // A ClusterRole reads as one with no namespace.
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			return nil, err
		}
		for _, rule := range role.Rules {
			all = append(all, expand(rule, role.Namespace)...)
		}
	}
	return all, nil
}

func expand(rule rbacv1.PolicyRule, namespace string) (all []authorizationv1.ResourceAttributes) {
	names := rule.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			resource, subresource, _ := strings.Cut(resource, "/")
			for _, name := range names {
				for _, verb := range rule.Verbs {
					all = append(all, authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name})
				}
			}
		}
	}
	return all
}
