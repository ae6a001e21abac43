// Command values writes the table of values at the end of each chart's README.md,
// from the chart's values.yaml and its comments.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	marker = "<!-- `make generate` writes the rest, from values.yaml. -->\n"

	// maxDefault is the longest default that fits in a cell.
	maxDefault = 80
)

var escape = strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`)

func main() {
	for _, chart := range os.Args[1:] {
		if err := update(chart); err != nil {
			log.Fatalf("%s: %v", chart, err)
		}
	}
}

func update(chart string) error {
	path := filepath.Join(chart, "README.md")
	readme, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	prose, _, found := bytes.Cut(readme, []byte(marker))
	if !found {
		return fmt.Errorf("README.md lacks the line %s", marker)
	}
	values, err := yaml.ReadFile(filepath.Join(chart, "values.yaml"))
	if err != nil {
		return err
	}
	out := bytes.NewBufferString(string(prose) + marker + "\n| value | default | meaning |\n| --- | --- | --- |\n")
	if err := writeRows(out, "", values.YNode()); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}

// writeRows gives a row to each value, and to each group that has a comment.
func writeRows(out *bytes.Buffer, prefix string, group *yaml.Node) error {
	for i := 0; i < len(group.Content); i += 2 {
		key, value := group.Content[i], group.Content[i+1]
		name, meaning := prefix+key.Value, sentences(cmp.Or(key.HeadComment, value.LineComment))
		if isGroup(value) {
			if meaning != "" {
				fmt.Fprintf(out, "| `%s` | | %s |\n", name, meaning)
			}
			if err := writeRows(out, name+".", value); err != nil {
				return err
			}
			continue
		}
		shown, err := defaultOf(value)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintf(out, "| `%s` | %s | %s |\n", name, shown, meaning)
	}
	return nil
}

// isGroup tells a group of values from one value that is a map, such as of labels.
func isGroup(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && len(node.Content) > 0 && !strings.ContainsAny(node.Content[0].Value, "./")
}

func defaultOf(node *yaml.Node) (string, error) {
	var value any
	if err := node.Decode(&value); err != nil {
		return "", err
	}
	data, err := json.Marshal(value)
	if len(data) > maxDefault {
		return "see `values.yaml`", err
	}
	return "`" + string(data) + "`", err
}

// sentences turns a comment into a cell. Outside backquotes, its text stays text.
func sentences(comment string) string {
	var words []string
	for line := range strings.Lines(comment) {
		words = append(words, strings.Fields(strings.TrimPrefix(line, "#"))...)
	}
	spans := strings.Split(strings.Join(words, " "), "`")
	for i := 0; i < len(spans); i += 2 {
		spans[i] = escape.Replace(spans[i])
	}
	return strings.Join(spans, "`")
}
