package bundle

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// plainText returns text as UTF-8, with the line breaks at which the YAML libraries split
// documents. In other text, they read the first document and drop the rest.
func plainText(data []byte) []byte {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // What is not valid is replaced.
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	// Files that cat has joined keep their BOMs, each at the start of a line.
	return bytes.ReplaceAll(data, []byte("\n\uFEFF"), []byte("\n"))
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// ForKustomize returns a file's content in a form in which Kustomize finds all of its documents.
func ForKustomize(name string, data []byte) []byte {
	if isManifest(name) {
		return plainText(data)
	}
	return data
}

// maxAliasedBytes bounds what the aliases of one text stand for. A value counts as valueBytes
// more than its text.
const (
	maxAliasedBytes = 32 << 20
	valueBytes      = 100
	maxAliasDepth   = 1000
)

var errAliases = errors.New("the YAML has excessive aliasing; use fewer aliases, or smaller anchors")

// checkAliases refuses YAML that would take gigabytes once Kustomize, which has no limit, expands
// its aliases. Text that is not YAML passes.
func checkAliases(data []byte) error {
	if !bytes.ContainsRune(data, '&') || !bytes.ContainsRune(data, '*') {
		return nil
	}
	left := maxAliasedBytes
	for documents := yaml.NewDecoder(bytes.NewReader(data)); left >= 0; {
		var document yaml.Node
		if isYAML := documents.Decode(&document) == nil; !isYAML {
			return nil
		}
		left = afterAliases(&document, left, 0)
	}
	return errAliases
}

// afterAliases returns what is left of a budget. depth counts the levels within aliases.
func afterAliases(node *yaml.Node, left, depth int) int {
	switch {
	case left < 0 || depth > maxAliasDepth:
		return -1
	case node.Kind == yaml.AliasNode:
		return afterAliases(node.Alias, left, depth+1)
	case depth > 0:
		left, depth = left-valueBytes-len(node.Value), depth+1
	}
	for _, child := range node.Content {
		left = afterAliases(child, left, depth)
	}
	return left
}
