package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/hubward/hubward/internal/kinds"
)

// PolicyKey reads KIND/NAME or KIND NAME, and KIND/NAMESPACE/NAME as status
// prints it.
func PolicyKey(kube *genericclioptions.ConfigFlags, args []string) (kinds.Key, error) {
	key, ok := kinds.ParseKey(strings.Join(args, "/"))
	if !ok || key.Kind == "" || len(args) > 2 {
		return key, errors.New("name one policy with its kind, such as registrypolicy/docker-mirror")
	}
	kind, err := policyKind(kube, key.Kind)
	switch {
	case err != nil:
		return key, err
	case !kind.Namespaced && key.Namespace != "":
		return key, fmt.Errorf("name one policy: a %s has no namespace", kind.PolicyName)
	case kind.Namespaced && key.Namespace == "":
		key.Namespace, _, err = kube.ToRawKubeConfigLoader().Namespace()
	}
	key.Kind = kind.Name
	return key, err
}

func policyKind(kube *genericclioptions.ConfigFlags, resource string) (*kinds.Kind, error) {
	mapper, err := kube.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	found, _ := mapper.KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	var known []string
	for _, kind := range kinds.All {
		if found.Kind == kind.PolicyName || strings.EqualFold(resource, kind.PolicyName) {
			return kind, nil
		}
		known = append(known, strings.ToLower(kind.PolicyName))
	}
	slices.Sort(known)
	return nil, fmt.Errorf("%q is not a kind of policy; use one of %s", resource, strings.Join(known, ", "))
}
