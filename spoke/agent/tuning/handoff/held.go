package handoff

import (
	"maps"

	"github.com/hubward/hubward/spoke/agent/host"
)

// Hold tells TuneD which files the agent sets itself, and their originals. TuneD
// then reads and writes those originals in place of the files, and reports its
// writes in Status.Beneath.
func (t *TuneD) Hold(originals map[string]string) error {
	file := host.Record[map[string]string]{Root: t.root, Name: "tuned/held.json"}
	if held, err := file.Load(); err == nil && maps.Equal(held, originals) {
		return nil
	}
	if len(originals) == 0 {
		return file.Delete()
	}
	return file.Save(originals)
}
