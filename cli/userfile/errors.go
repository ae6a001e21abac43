package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// inDocument describes an error from parsing one of a file's documents.
func inDocument(number int, err error, data []byte) error {
	switch _, isLimit := errors.AsType[LimitError](err); {
	case isLimit:
	case strings.Contains(err.Error(), "exceeded max depth"):
		err = errTooDeep
	case strings.Contains(err.Error(), "excessive aliasing"):
		err = errAliases
	default:
		err = errors.New(withoutValues(err, data))
	}
	return fmt.Errorf("document %d: %w", number, err)
}

// syntaxError matches the parser's messages that quote nothing. Its others show
// the value at fault, which may be a password that lacks its quotes.
var syntaxError = regexp.MustCompile(`^yaml: (line \d+: .*|(did|could) not find expected .*|[a-zA-Z ]+)$`)

func withoutValues(err error, data []byte) string {
	message := "a value is not valid; put one that starts with *, &, ! or {, or that reads .inf or .nan, in quotes"
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		message = match[1]
	} else if errors.Is(err, errSameKey) {
		message = err.Error()
	}
	if strings.HasSuffix(message, "cannot start any token") {
		message += ", such as a tab in an indent, or a ` or @ outside quotes"
	}
	if strings.HasPrefix(err.Error(), "yaml: unknown anchor") {
		message += "; if it is an alias, its anchor must come before it in the same document"
	}
	if before, _, found := bytes.Cut(data, []byte("\u00A0")); found {
		message += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", bytes.Count(before, []byte("\n"))+1)
	}
	if bytes.Contains(data, []byte("{{")) {
		message += "; if this is a template, import what it renders"
	}
	return message
}
