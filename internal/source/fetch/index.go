package fetch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

const (
	maxIndexBytes = 128 << 20

	// maxParsedBytes bounds the YAML that is parsed, which takes some twenty times its size in memory.
	maxParsedBytes = 8 << 20
)

var errIndexTooLarge = fmt.Errorf("the repository's index.yaml is larger than %d MiB, or its entry for the chart larger than %d MiB", maxIndexBytes>>20, maxParsedBytes>>20)

// indexEntry is one version of a chart.
type indexEntry struct {
	Version string   `json:"version" yaml:"version"`
	URLs    []string `json:"urls" yaml:"urls"`
}

// readIndex returns the versions that an index lists for a chart.
func readIndex(r io.Reader, chart string) ([]indexEntry, error) {
	data, err := readAtMost(r, maxIndexBytes, errIndexTooLarge)
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]indexEntry `json:"entries" yaml:"entries"`
	}
	if json.Valid(data) {
		err = json.Unmarshal(data, &index)
	} else {
		if len(data) > maxParsedBytes {
			data = entryOf(data, chart)
		}
		if len(data) > maxParsedBytes {
			return nil, errIndexTooLarge
		}
		err = yaml.Unmarshal(data, &index)
	}
	// The parser's error would quote the answer of a server that may be no repository at all.
	if err != nil || index.Entries == nil {
		return nil, errors.New("its index.yaml is not that of a chart repository")
	}
	return index.Entries[chart], nil
}

// entryOf cuts a large index, in the layout that Helm writes, down to one chart.
func entryOf(index []byte, chart string) []byte {
	kept, inChart := []byte("entries:\n  '': []\n"), false
	for line := range bytes.Lines(index) {
		// Whatever is indented further, or begins a list's item, belongs to the key above it.
		rest, indented := bytes.CutPrefix(line, []byte("  "))
		if key := bytes.TrimSpace(rest); len(key) > 0 && !bytes.ContainsAny(rest[:1], " -#") {
			inChart = indented && string(bytes.Trim(key, `"':`)) == chart
		}
		if inChart {
			kept = append(kept, line...)
		}
	}
	return kept
}
