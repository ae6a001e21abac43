package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// The first two are for all of a command's files together, with their aliases
// expanded. docs/reference/limits.md states each.
const (
	maxBytes    = 32 << 20
	maxValues   = 1_000_000
	maxDepth    = 100
	maxKeyBytes = 1024
)

// LimitError says which limit the input exceeds, and what to do about it.
type LimitError string

func (e LimitError) Error() string { return string(e) }

var (
	errTooLarge      = LimitError(fmt.Sprintf("the input is larger than %d MiB; split it, and run the command on each part", maxBytes>>20))
	errTooManyValues = LimitError(fmt.Sprintf("the input has over %d keys and list items; split it, and run the command on each part", maxValues))
	errTooDeep       = LimitError(fmt.Sprintf("a value is nested over %d levels deep, or an alias is within its own anchor; flatten it", maxDepth))
	errKeyTooLong    = LimitError(fmt.Sprintf("a key is longer than %d bytes; shorten it", maxKeyBytes))
	errAliases       = LimitError("its aliases expand to more than a command may read; use fewer aliases or smaller anchors, or split the input")
)

// budget is what a command's input has used of the limits.
type budget struct{ bytes, values int }

func (b *budget) spend(bytes, values int) error {
	b.bytes, b.values = b.bytes+bytes, b.values+values
	switch {
	case b.bytes > maxBytes:
		return errTooLarge
	case b.values > maxValues:
		return errTooManyValues
	}
	return nil
}

// countValues estimates the keys, list items and documents of YAML or JSON by the
// punctuation that each needs. It is never far too low, and unlike a parser, which
// takes hundreds of bytes for each, it needs no memory.
func countValues(data []byte) (n int) {
	for i, c := range data {
		switch c {
		case ',', '[', '{':
			n++
		case '-', ':', '?':
			// Some of YAML's line breaks are not ASCII.
			if i+1 == len(data) || data[i+1] <= ' ' || data[i+1] > '~' {
				n++
			}
		}
	}
	return n
}

// spendOnAliases counts what a stream's aliases stand for, merges included, before
// anything expands them. Only version 3 of the library shows a document's nodes.
func (b *budget) spendOnAliases(data []byte) error {
	if !bytes.ContainsRune(data, '&') || !bytes.ContainsRune(data, '*') {
		return nil
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for number := 1; ; number++ {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = b.spendOnNode(&document, 0, false)
		}
		if err != nil {
			return inDocument(number, err, data)
		}
	}
}

// spendOnNode stops at a limit, so it also ends on an anchor that contains itself.
func (b *budget) spendOnNode(node *yaml.Node, depth int, aliased bool) error {
	switch {
	case node.Kind == yaml.AliasNode:
		return b.spendOnNode(node.Alias, depth, true)
	case depth > maxDepth+1: // The document is a node too.
		return errTooDeep
	case aliased && b.spend(len(node.Value), 1) != nil:
		return errAliases
	}
	for _, child := range node.Content {
		if err := b.spendOnNode(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}

// checkShape limits depth and the length of keys. Both multiply the cost of all
// that lies below them: in its indent, and in the paths that name it.
func checkShape(value any, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := checkShape(item, depth+1); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, item := range value {
			if len(key) > maxKeyBytes {
				return errKeyTooLong
			}
			if err := checkShape(item, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
