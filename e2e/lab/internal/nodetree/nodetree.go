// Package nodetree lays out the plain folder that simulates a node's file
// system. Nothing reads its files but the agent: there is no kernel and no
// container runtime behind them.
package nodetree

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/txtar"
	"k8s.io/apimachinery/pkg/util/uuid"
)

//go:embed trees
var trees embed.FS

// Write adds the files of a node that reports runtime, such as cri-o://1.34.1.
// It leaves alone those that exist.
func Write(root, runtime string) error {
	files := append(tree("linux"), sysctls()...)
	files = append(files, txtar.File{Name: "proc/sys/kernel/random/boot_id", Data: []byte(uuid.NewUUID() + "\n")})
	switch name, version, _ := strings.Cut(runtime, "://"); {
	case name == "containerd" && strings.HasPrefix(strings.TrimPrefix(version, "v"), "1."):
		files = append(files, tree("containerd-1")...)
	case name == "containerd":
		files = append(files, tree("containerd-2")...)
	case name == "cri-o", name == "docker":
		files = append(files, tree(name)...)
	}

	for _, file := range files {
		path := filepath.Join(root, file.Name)
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, file.Data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func tree(name string) []txtar.File {
	return txtar.Parse(embedded(name + ".txtar")).Files
}

// sysctls turns lines as `sysctl -a` prints them into the files under /proc/sys.
func sysctls() []txtar.File {
	var files []txtar.File
	for line := range strings.Lines(string(embedded("sysctls.txt"))) {
		key, value, _ := strings.Cut(line, " = ")
		files = append(files, txtar.File{Name: "proc/sys/" + strings.ReplaceAll(key, ".", "/"), Data: []byte(value)})
	}
	return files
}

func embedded(name string) []byte {
	data, err := trees.ReadFile("trees/" + name)
	if err != nil {
		panic(err) // Every name is one of this file's own.
	}
	return data
}
