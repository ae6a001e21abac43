package health

import (
	"context"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/runtime/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

const evaluationTimeout = time.Second

// Expressions are a bundle's healthChecks, by kind.
type Expressions map[schema.GroupKind]check

type check struct{ current, failed *cel.Expression }

// Compile parses a bundle's healthChecks.
func Compile(specs []spokev1.HealthCheck) (Expressions, error) {
	compiled := Expressions{}
	for i, spec := range specs {
		var (
			c   check
			err error
		)
		if c.current, err = cel.NewExpression(spec.Current); err == nil && spec.Failed != "" {
			c.failed, err = cel.NewExpression(spec.Failed)
		}
		if err != nil {
			return nil, fmt.Errorf("healthChecks[%d]: %w", i, err)
		}
		compiled[schema.FromAPIVersionAndKind(spec.APIVersion, spec.Kind).GroupKind()] = c
	}
	return compiled, nil
}

// of takes an expression that names a missing field as false, since a new object has no status.
func (c check) of(ctx context.Context, obj *unstructured.Unstructured) Result {
	if observed, found, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration"); found && observed != obj.GetGeneration() {
		return Progressing("its controller has not seen this generation yet")
	}
	ctx, cancel := context.WithTimeout(ctx, evaluationTimeout)
	defer cancel()
	if c.failed != nil {
		if failed, _ := c.failed.EvaluateBoolean(ctx, obj.Object); failed {
			return Failed("its health check says that it has failed: %s", c.failed)
		}
	}
	switch current, err := c.current.EvaluateBoolean(ctx, obj.Object); {
	case err != nil:
		return Progressing("%v", err)
	case !current:
		return Progressing("its health check is not true yet: %s", c.current)
	default:
		return Ready
	}
}
