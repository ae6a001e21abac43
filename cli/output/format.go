// Package output is how commands print: the -o flag, tables and colour. What it
// is given stays text, so a spoke's message cannot steer a terminal.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/hubward/hubward/internal/yamltext"
)

// Format is the value of -o. The zero value is for people.
type Format string

// The formats. Every command with -o has the first two.
const (
	JSON Format = "json"
	YAML Format = "yaml"
	Wide Format = "wide"
)

// AddFlag gives the command -o, which takes json, yaml and any others named.
func (f *Format) AddFlag(cmd *cobra.Command, others ...Format) {
	value := &flag{format: f, known: []string{string(JSON), string(YAML)}}
	for _, other := range others {
		value.known = append(value.known, string(other))
	}
	cmd.Flags().VarP(value, "output", "o", "The output's format: "+strings.Join(value.known, ", ")+".")
	// This fails only for a flag that is missing, or has a completion already.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(value.known, cobra.ShellCompDirectiveNoFileComp))
}

// ForMachines reports whether the format is one that Encode writes.
func (f Format) ForMachines() bool { return f == JSON || f == YAML }

// Encode writes a value as YAML if that is the format, and otherwise as JSON.
func Encode[T any](out io.Writer, format Format, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	data = escapeUnprintable(append(data, '\n'))
	if format == YAML {
		if data, err = yamltext.FromJSON(data); err != nil {
			return err
		}
	}
	_, err = out.Write(data)
	return err
}

// escapeUnprintable escapes the controls that JSON allows in a string, such as
// U+009B, which some terminals obey.
func escapeUnprintable(data []byte) []byte {
	escaped := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r == '\n' || unicode.IsPrint(r) || utf16.RuneLen(r) > 1 {
			escaped = append(escaped, string(r)...)
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		}
	}
	return escaped
}

type flag struct {
	format *Format
	known  []string
}

func (f *flag) String() string { return string(*f.format) }

func (*flag) Type() string { return "format" }

func (f *flag) Set(value string) error {
	if value != "" && !slices.Contains(f.known, value) {
		return fmt.Errorf("use one of %s, or leave it out", strings.Join(f.known, ", "))
	}
	*f.format = Format(value)
	return nil
}
