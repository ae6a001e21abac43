package bundles

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/fleet/render"
)

// Until a policy is written, a placeholder stands between two of the characters that Unicode keeps for
// a program's own use. So it stays apart from text that only looks like one, and no parser stumbles on it.
const (
	opening = "\uFDD0"
	closing = "\uFDD1"

	// ClusterName stands for each cluster's name.
	ClusterName = opening + "name" + closing
)

// LabelIsText is a note for a value that the old system would have read as YAML.
const LabelIsText = "a label's value stays a string, even if it looks like a number or a boolean; use overrides for those"

var placeholder = regexp.MustCompile(opening + `([-\w./]+)` + closing)

// ClusterLabel returns what stands for a label of each cluster, if the key can be a label's.
func ClusterLabel(key string) (string, bool) {
	return opening + "labels." + key + closing, len(validation.IsQualifiedName(key)) == 0
}

// LabelOf returns the key of the label that a text stands for, if that is all it is.
func LabelOf(text string) (string, bool) {
	if match := placeholder.FindStringSubmatch(text); match != nil && match[0] == text {
		return strings.CutPrefix(match[1], "labels.")
	}
	return "", false
}

// HasPlaceholder reports whether a text differs between clusters.
func HasPlaceholder(text string) bool { return placeholder.MatchString(text) }

// Fill replaces each placeholder with one text.
func Fill(text, value string) string { return placeholder.ReplaceAllLiteralString(text, value) }

// ForHub escapes the text in JSON that looks like a placeholder, and writes the real ones as the hub reads them.
func ForHub(data []byte) []byte {
	data = bytes.ReplaceAll(data, []byte(render.Opening), []byte("$"+render.Opening))
	return placeholder.ReplaceAll(data, []byte("$"+render.Opening+"${1}}"))
}

// movePlaceholders moves the names that have placeholders into an override for all clusters, since a
// template's schema refuses them. It leaves out an object with a placeholder that can be nowhere.
func movePlaceholders(o *manifest.Object, spec *spokev1.ClusterBundleSpec, policy *hubv1.PolicySpec) {
	data, _ := json.Marshal([]any{spec, policy}) // They came from JSON.
	if bytes.Contains(data, []byte("$"+opening)) {
		o.LeaveOut("a $ comes right before a cluster's name or label, and would escape the placeholder; write that value in overrides")
	}
	if bytes.Contains(data, []byte(opening+"labels.")) {
		o.At().Note("it reads the clusters' labels; give them to the Spokes, since a cluster that lacks one fails with LabelMissing")
	}
	patch := Values{}
	if HasPlaceholder(spec.TargetNamespace) {
		patch["targetNamespace"], spec.TargetNamespace = spec.TargetNamespace, ""
	}
	if chart := spec.Chart; chart != nil {
		if HasPlaceholder(chart.Repository + chart.Name + chart.Version) {
			o.LeaveOut("the chart's address or version differs by cluster, and can have no placeholder; write one, import it, and give the others in overrides")
		}
		if HasPlaceholder(chart.ReleaseName) {
			patch["chart"], chart.ReleaseName = Values{"releaseName": chart.ReleaseName}, ""
		}
	}
	if len(patch) > 0 {
		policy.Overrides = slices.Insert(policy.Overrides, 0, hubv1.Override{ClusterSelector: &metav1.LabelSelector{}, Patch: runtime.RawExtension{Raw: Raw(patch).Raw}})
	}
}

// Lookup returns what a template's variable stands for, such as the one at metadata, labels, region.
type Lookup func(path []string) (string, bool)

// ExpandGo fills in a Go template with these delimiters. It fails on anything but text, strings,
// variables, index, get and quote, since a placeholder has no conditions or functions.
func ExpandGo(text, left, right string, lookup Lookup) (string, bool) {
	if !strings.Contains(text, left) {
		return text, true
	}
	tree := parse.New("")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, left, right, map[string]*parse.Tree{}); err != nil {
		return text, false
	}
	var expanded strings.Builder
	for _, node := range tree.Root.Nodes {
		value, ok := "", false
		switch node := node.(type) {
		case *parse.TextNode:
			value, ok = string(node.Text), true
		case *parse.ActionNode:
			value, ok = evaluate(node.Pipe, lookup)
		}
		if !ok {
			return text, false
		}
		expanded.WriteString(value)
	}
	return expanded.String(), true
}

func evaluate(pipe *parse.PipeNode, lookup Lookup) (string, bool) {
	value, ok := operand(pipe.Cmds[0].Args, lookup)
	for _, command := range pipe.Cmds[1:] {
		ok = ok && command.String() == "quote"
		value = strings.NewReplacer(`\ufdd0`, opening, `\ufdd1`, closing).Replace(strconv.Quote(value))
	}
	return value, ok && len(pipe.Decl) == 0
}

func operand(args []parse.Node, lookup Lookup) (string, bool) {
	if text, isString := args[0].(*parse.StringNode); isString {
		return text.Text, len(args) == 1
	}
	if name := args[0].String(); len(args) > 2 && (name == "index" || name == "get") {
		args = args[1:]
	}
	var path []string
	switch first := args[0].(type) {
	case *parse.FieldNode:
		path = slices.Clone(first.Ident)
	case *parse.DotNode:
	default:
		return "", false
	}
	for _, arg := range args[1:] {
		key, isString := arg.(*parse.StringNode)
		if !isString {
			return "", false
		}
		path = append(path, key.Text)
	}
	if len(path) == 0 {
		return "", false
	}
	return lookup(path)
}
