package importer

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/cli/userfile"
)

// input is what there is to import.
type input struct {
	Files []userfile.File

	// Skipped says what else a folder holds, and why that was not read.
	Skipped []manifest.Finding

	// Walked has the names of the files that were found in a folder, and not named by the user.
	Walked sets.Set[string]

	// ReadFile reads a further file that a manifest names. It is nil if there is no file system.
	ReadFile func(path string) (userfile.File, error)
}

// load reads files, the manifests in folders, and for "-" standard input.
func load(paths []string, recursive bool, stdin io.Reader) (input, error) {
	l := loader{input: input{Walked: sets.New[string]()}, reader: userfile.Reader{Stdin: stdin}, recursive: recursive}
	for _, path := range paths {
		if err := l.load(path); err != nil {
			return input{}, err
		}
	}
	l.ReadFile = l.reader.ReadRegular
	return l.input, nil
}

type loader struct {
	input

	reader    userfile.Reader
	recursive bool
}

func (l *loader) load(root string) error {
	if !userfile.IsFolder(root) {
		return l.add(l.reader.Read(root))
	}
	// Unlike filepath.WalkDir, this enters a root that is a link.
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		hidden := strings.HasPrefix(filepath.Base(name), ".")
		switch extension := strings.ToLower(filepath.Ext(name)); {
		case err != nil:
			return fmt.Errorf("reading the folder %s: %w", root, err)
		case name == ".":
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir() && !l.recursive:
			l.Skipped = append(l.Skipped, manifest.Finding{Level: manifest.Note, File: path, Message: "this folder is read only with -R"})
			return fs.SkipDir
		case entry.IsDir() || hidden || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension):
		case strings.TrimSuffix(entry.Name(), extension) == "kustomization":
			l.Skipped = append(l.Skipped, manifest.Finding{Level: manifest.Warning, File: path, Message: "left out: " + notBuilt})
		default:
			l.Walked.Insert(path)
			return l.add(l.reader.ReadRegular(path))
		}
		return nil
	})
}

const notBuilt = "its patches and generators are not applied; import what kubectl kustomize prints"

func (l *loader) add(file userfile.File, err error) error {
	l.Files = append(l.Files, file)
	return err
}
