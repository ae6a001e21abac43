package handoff

// Hold tells TuneD which files the agent sets itself, and their originals. TuneD
// then reads and writes those originals in place of the files, and reports its
// writes in Status.Beneath.
func (t *TuneD) Hold(originals map[string]string) error {
	return t.held.Save(originals)
}
