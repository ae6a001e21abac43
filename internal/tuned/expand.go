package tuned

import (
	"regexp"
	"strings"

	"github.com/hubward/hubward/api/reasons"
)

// maxExpansion bounds a value, since variables can double each other.
const maxExpansion = 64 << 10

var (
	variableName    = regexp.MustCompile(`^\w+$`)
	variableUse     = regexp.MustCompile(`\\?\$\{\w+\}`)
	escapedVariable = regexp.MustCompile(`\\(\$\{\w+\})`)
	escapedFunction = regexp.MustCompile(`\\(\$\{f:.*\})`)

	errTooLong = Errorf(reasons.InvalidProfile, "the value expands to over %d bytes", maxExpansion)
)

// Function evaluates ${f:name:arg:...}.
type Function func(name string, args []string) (string, error)

// expand replaces the variables of a text, then its functions from the inside
// out. An unknown variable stays as it is, which stock profiles rely on.
func expand(text string, variables map[string]string, call Function) (string, error) {
	size := len(text)
	text = variableUse.ReplaceAllStringFunc(text, func(use string) string {
		value, known := variables[use[2:len(use)-1]]
		if size += len(value); use[0] == '\\' || !known || size > maxExpansion {
			return use
		}
		return value
	})
	if size > maxExpansion {
		return "", errTooLong
	}
	text, err := expandFunctions(escapedVariable.ReplaceAllString(text, "$1"), call)
	return escapedFunction.ReplaceAllString(text, "$1"), err
}

func expandFunctions(text string, call Function) (string, error) {
	var (
		out  []byte
		open []int // where each unclosed "${" lies in out
	)
	for i := range len(text) {
		if strings.HasPrefix(text[i:], "${") {
			open = append(open, len(out))
		}
		out = append(out, text[i])
		if text[i] != '}' || len(open) == 0 {
			continue
		}
		start := open[len(open)-1]
		open = open[:len(open)-1]
		body, isCall := strings.CutPrefix(string(out[start:len(out)-1]), "${f:")
		if !isCall || start > 0 && out[start-1] == '\\' {
			continue
		}
		parts := splitArguments(body)
		result, err := call(parts[0], parts[1:])
		if err != nil {
			return "", err
		}
		if out = append(out[:start], result...); len(out) > maxExpansion {
			return "", errTooLong
		}
	}
	return string(out), nil
}

// splitArguments splits at each colon that no backslash escapes.
func splitArguments(body string) []string {
	var parts []string
	start := 0
	for i := range len(body) + 1 {
		if i == len(body) || body[i] == ':' && (i == 0 || body[i-1] != '\\') {
			parts = append(parts, strings.ReplaceAll(body[start:i], `\:`, ":"))
			start = i + 1
		}
	}
	return parts
}
