package command

import (
	"io"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hubward/hubward/internal/text"
)

// mention matches "hubward" as a word, and the word after it.
var mention = regexp.MustCompile("(?m)(^|kubectl |[\\s`(\"])hubward ([a-z]+)")

// spell writes each of this program's commands in s as the user would type it, which is
// "kubectl hubward" for the plugin.
func spell(cmd *cobra.Command, s string) string {
	root := cmd.Root()
	return mention.ReplaceAllStringFunc(s, func(match string) string {
		parts := mention.FindStringSubmatch(match)
		if parts[1] == "kubectl " || !slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == parts[2] }) {
			return match
		}
		return parts[1] + root.DisplayName() + " " + parts[2]
	})
}

// SpellHelp applies spell to the help of a command and of those under it.
func SpellHelp(cmd *cobra.Command) {
	cmd.Short, cmd.Long, cmd.Example = spell(cmd, cmd.Short), spell(cmd, cmd.Long), spell(cmd, cmd.Example)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Usage = spell(cmd, flag.Usage) })
	for _, sub := range cmd.Commands() {
		SpellHelp(sub)
	}
}

// Stderr wraps a root command's standard error, and applies spell to it. An error may
// quote any cluster, so control characters become spaces.
func Stderr(root *cobra.Command, out io.Writer) io.Writer { return stderr{root, out} }

type stderr struct {
	root *cobra.Command
	out  io.Writer
}

func (s stderr) Write(p []byte) (int, error) {
	if _, err := io.WriteString(s.out, spell(s.root, text.Printable(string(p), "\n\t"))); err != nil {
		return 0, err
	}
	return len(p), nil
}
