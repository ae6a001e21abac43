package main

import (
	"fmt"
	"strings"
)

var markup = strings.NewReplacer("|", `\|`, "*", `\*`, "_", `\_`, "<", "&lt;", "$", `\$`, "[", `\[`, "`", "\\`", `\`, `\\`)

// prose returns plain text as one line of Markdown.
func prose(text string) string { return markup.Replace(strings.Join(strings.Fields(text), " ")) }

func code(text string) string { return "`" + strings.ReplaceAll(text, "|", `\|`) + "`" }

// limits returns what the API server demands of a field, and of its items.
func limits(schema props) string {
	var all []string
	if schema.Default != nil {
		all = append(all, "default "+code(string(schema.Default.Raw)))
	}
	if len(schema.Enum) > 0 {
		var values []string
		for _, value := range schema.Enum {
			values = append(values, code(strings.Trim(string(value.Raw), `"`)))
		}
		all = append(all, "one of "+strings.Join(values, ", "))
	}
	all = append(all, bounds(schema.Minimum, schema.Maximum, "")...)
	all = append(all, bounds(schema.MinLength, schema.MaxLength, " characters")...)
	all = append(all, bounds(schema.MinItems, schema.MaxItems, " items")...)
	all = append(all, bounds(schema.MinProperties, schema.MaxProperties, " keys")...)
	// The pattern of a quantity is Kubernetes's, and tells nobody anything.
	if schema.Pattern != "" && !schema.XIntOrString {
		all = append(all, "matches "+code(schema.Pattern))
	}
	for _, rule := range rules(schema) {
		all = append(all, prose(rule))
	}
	if each := itemLimits(schema); each != "" {
		all = append(all, "*each:* "+each)
	}
	return strings.Join(all, "<br>")
}

func itemLimits(schema props) string {
	switch {
	case schema.Items != nil:
		return limits(*schema.Items.Schema)
	case schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
		return limits(*schema.AdditionalProperties.Schema)
	default:
		return ""
	}
}

func rules(schema props) (messages []string) {
	for _, rule := range schema.XValidations {
		if rule.Message != "" {
			messages = append(messages, rule.Message)
		}
	}
	return messages
}

func bounds[N int64 | float64](least, most *N, unit string) []string {
	switch {
	case least != nil && most != nil:
		return []string{fmt.Sprintf("%d to %d%s", int64(*least), int64(*most), unit)}
	case most != nil:
		return []string{fmt.Sprintf("at most %d%s", int64(*most), unit)}
	case least != nil && unit != "" && *least == 1:
		return []string{"not empty"}
	case least != nil:
		return []string{fmt.Sprintf("at least %d%s", int64(*least), unit)}
	default:
		return nil
	}
}
