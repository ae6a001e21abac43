package host

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// RemoveTemporaries removes the temporary files that a killed agent left beside a file. name is the
// agent's path to it, and no write of the file may be in progress.
//
// renameio names a temporary file after its target, with a leading dot and a random 63-bit number. To
// replace a symbolic link, it makes a folder with such a name and a shorter number, which contains only
// tmp.symlink.
func RemoveTemporaries(name string) error {
	const fewestDigits = 15 // more than the date and time in an administrator's own backup
	dir := filepath.Dir(name)
	entries, err := os.ReadDir(dir)
	if err != nil && !IsAbsent(err) {
		return err
	}
	for _, entry := range entries {
		number, ok := strings.CutPrefix(entry.Name(), "."+filepath.Base(name))
		if !ok || number == "" || strings.Trim(number, "0123456789") != "" {
			continue
		}
		leftover := filepath.Join(dir, entry.Name())
		if entry.Type().IsRegular() && len(number) >= fewestDigits || entry.IsDir() && holdsOnlyTheLink(leftover) {
			if err := os.RemoveAll(leftover); err != nil {
				return err
			}
		}
	}
	return nil
}

func holdsOnlyTheLink(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && (len(entries) == 0 || len(entries) == 1 && entries[0].Name() == "tmp.symlink" && entries[0].Type() == fs.ModeSymlink)
}
