package kinds

import (
	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

var recommendation = row[*hubv1.RecommendationPolicy, *spokev1.RecommendationRule, spokev1.RecommendationRuleSpec]{
	name:       spokev1.RecommendationRuleKind,
	policyName: hubv1.RecommendationPolicyKind,
	template:   func(p *hubv1.RecommendationPolicy) *spokev1.RecommendationRuleSpec { return &p.Spec.Template },
	spec:       func(r *spokev1.RecommendationRule) *spokev1.RecommendationRuleSpec { return &r.Spec },
	references: func(*spokev1.RecommendationRuleSpec) []Reference { return nil },
	summary:    func(r *spokev1.RecommendationRule) Summary { return Summary{Savings: r.Status.Savings} },
}
