package nto

import (
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const (
	roleLabel      = "machineconfiguration.openshift.io/role"
	nodeRolePrefix = "node-role.kubernetes.io/"
	maxMatchDepth  = 4
)

// recommend converts a rule. One whose condition does not carry over is dropped
// whole, since without it the rule would hold on more nodes.
func recommend(item manifest.Field) (rule spokev1.Recommend, ok bool) {
	if depth(item) > maxMatchDepth {
		item.Drop("its match is over %d levels deep; give these nodes one label, and match that", maxMatchDepth)
		return rule, false
	}
	if !item.At("priority").Present() {
		item.At("priority").Refuse("is required")
	}
	match, pools := item.At("match"), item.At("machineConfigLabels")
	byLabel, byPool := match.Present(), pools.Present()
	everyNode := byLabel && !match.Set()
	labels := manifest.Peek[map[string]string](pools)
	role := labels[roleLabel]

	var ofRole []spokev1.Match
	switch {
	case !byPool:
	case everyNode:
		pools.Dismiss("the empty match beside it holds on every node")
	case role != "" && len(labels) == 1:
		pools.Note("becomes a match on the node label %s%s, which by custom that pool's nodes have; no MachineConfig is made, and no node is rebooted", nodeRolePrefix, role)
		pools.Strip()
		ofRole = []spokev1.Match{{LabelMatch: spokev1.LabelMatch{Label: nodeRolePrefix + role}}}
	case byLabel:
		pools.Drop("Hubward knows no MachineConfigPools; add their nodes' labels to match")
	default:
		item.Drop("it selects only by machineConfigLabels, and Hubward knows no MachineConfigPools; write a match on their nodes' labels")
		return rule, false
	}

	operand := item.At("operand")
	operand.At("debug").Drop("the agent's logging is not set by profile")
	operand.At("verbosity").Drop("the agent's logging is not set by profile")
	operand.At("tunedConfig", "reapply_sysctl").Drop("a Tuning wins over the node's sysctl.d, as with false")
	operand.Close()

	rule = manifest.Take[spokev1.Recommend](item)
	rule.Match = slices.Concat(rule.Match, ofRole)
	return rule, true
}

func depth(holder manifest.Field) (levels int) {
	for _, item := range holder.At("match").Items() {
		levels = max(levels, 1+depth(item))
	}
	return levels
}
