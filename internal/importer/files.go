package importer

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hubward/hubward/internal/importer/manifest"
)

const maxFileBytes = 128 << 20

// File is a file of manifests.
type File struct {
	Name string
	Data []byte
}

// Input is what there is to import.
type Input struct {
	Files []File

	// Skipped says what else a folder holds, and why that was not read.
	Skipped []manifest.Finding
}

// Load reads files, the manifests in folders, and for "-" standard input.
func Load(paths []string, recursive bool, stdin io.Reader) (Input, error) {
	l := loader{recursive: recursive}
	for _, path := range paths {
		var err error
		if path == "-" {
			err = l.read("standard input", stdin)
		} else {
			err = l.load(path)
		}
		if err != nil {
			return Input{}, err
		}
	}
	return l.Input, nil
}

type loader struct {
	Input

	recursive bool
}

func (l *loader) load(root string) error {
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return l.open(root)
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
			return l.open(path)
		}
		return nil
	})
}

const notBuilt = "its patches and generators are not applied; import what kubectl kustomize prints"

func (l *loader) open(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return l.read(path, file)
}

func (l *loader) read(name string, from io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(from, maxFileBytes+1))
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("%s is larger than %d MiB; split it", name, maxFileBytes>>20)
	}
	l.Files = append(l.Files, File{Name: name, Data: data})
	return nil
}
