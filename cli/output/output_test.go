package output

import (
	"io"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

const hostile = "a\x1b[2J\u009b2J\x7f\u202e\r\n\tb é😀"

func TestEncodeEscapesControlsAndLosesNothing(t *testing.T) {
	for _, format := range []Format{JSON, YAML} {
		g := NewWithT(t)
		var out strings.Builder
		g.Expect(Encode(&out, format, map[string]string{"message": hostile})).To(Succeed())
		g.Expect(strings.ContainsAny(out.String(), "\x1b\u009b\x7f\r")).To(BeFalse(), out.String())
		var back map[string]string
		g.Expect(yaml.Unmarshal([]byte(out.String()), &back)).To(Succeed())
		g.Expect(back).To(HaveKeyWithValue("message", hostile))
	}
}

func TestFlagTakesOnlyTheCommandsFormats(t *testing.T) {
	g := NewWithT(t)
	var format Format
	cmd := &cobra.Command{}
	format.AddFlag(cmd)
	g.Expect(cmd.ParseFlags([]string{"-oyaml"})).To(Succeed())
	g.Expect(format).To(Equal(YAML))
	g.Expect(cmd.ParseFlags([]string{"-o", "wide"})).To(MatchError(ContainSubstring("use one of json, yaml")))
}

func TestTable(t *testing.T) {
	g := NewWithT(t)
	table := Table{Header: "NAME\tREADY\tWHY", Wide: 1, Empty: "None."}
	g.Expect(table.Text(Style{})).To(Equal("None.\n"))

	table.Add("edge-1", "True", "")
	table.Add("edge-22", "False", "a\x1b[2J\tb\n")
	g.Expect(table.Text(Style{})).To(Equal("NAME      READY\nedge-1    True\nedge-22   False\n"))
	wide := table.Text(Style{Wide: true})
	g.Expect(wide).To(HaveSuffix("True    -\nedge-22   False   a [2J b \n"))

	coloured := table.Text(Style{Wide: true, Colour: true})
	g.Expect(coloured).To(ContainSubstring("\x1b[31mFalse"))
	g.Expect(regexp.MustCompile("\x1b\\[[0-9]+m").ReplaceAllString(coloured, "")).To(Equal(wide))
	g.Expect(StyleOf(io.Discard, "").Colour).To(BeFalse())
}

func TestCSVTextHasNoControlsAndNoFormulas(t *testing.T) {
	for text, want := range map[string]string{hostile: "a [2J 2J     b é😀", "=1": "'=1", "\t=1": "' =1", "\x1b@a": "' @a", "a=1": "a=1", "": ""} {
		NewWithT(t).Expect(CSVText(text)).To(Equal(want))
	}
}
