package kinds

import (
	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

var function = row[*hubv1.FunctionPolicy, *spokev1.Function, spokev1.FunctionSpec]{
	name:       spokev1.FunctionKind,
	policyName: hubv1.FunctionPolicyKind,
	namespaced: true,
	template:   func(p *hubv1.FunctionPolicy) *spokev1.FunctionSpec { return &p.Spec.Template },
	spec:       func(f *spokev1.Function) *spokev1.FunctionSpec { return &f.Spec },
	references: func(*spokev1.FunctionSpec) []Reference { return nil },
	summary:    func(*spokev1.Function) Summary { return Summary{Replicas: &hubv1.ReplicaCount{}} },
}
