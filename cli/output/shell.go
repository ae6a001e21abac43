package output

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[-\w./:=@]+$`)

// ShellWord quotes a word, if it needs that, for a command that the user is to paste.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
