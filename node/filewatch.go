package node

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/apimachinery/pkg/util/sets"
)

// debounce lets an editor finish with a file before it is read.
const debounce = 25 * time.Millisecond

// fileWatch reports changes to files that need not exist. It watches every
// folder on the way to each, since any of them may be made, moved or removed.
type fileWatch struct {
	root    string
	changed func()

	// watcher is nil while the node has no inotify instance to spare.
	watcher *fsnotify.Watcher

	mu sync.Mutex

	// targets are the files, and parents are the folders above them.
	targets, parents sets.Set[string]
}

func newFileWatch(root string, changed func()) *fileWatch {
	return &fileWatch{root: filepath.Clean(root), changed: changed}
}

// follow replaces the watched files. It returns false if some change may go
// unnoticed.
func (f *fileWatch) follow(files []string) bool {
	if f.watcher == nil && len(files) == 0 {
		return true
	}
	if f.watcher == nil {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			return false
		}
		f.watcher = watcher
		go f.listen(watcher)
	}

	targets, parents := sets.New[string](), sets.New[string]()
	for _, file := range files {
		path := filepath.Clean(file)
		targets.Insert(path)
		for path != f.root && path != filepath.Dir(path) {
			path = filepath.Dir(path)
			parents.Insert(path)
		}
	}
	f.mu.Lock()
	f.targets, f.parents = targets, parents
	f.mu.Unlock()

	wanted, watched := parents.Union(targets), sets.New(f.watcher.WatchList()...)
	for path := range watched.Difference(wanted) {
		_ = f.watcher.Remove(path) // It fails only if the watch is gone already.
	}
	complete := true
	for path := range wanted.Difference(watched) {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			continue
		}
		if err := f.watcher.Add(path); err == nil {
			f.changed() // Something may have happened there before the watch began.
		} else if !errors.Is(err, fs.ErrNotExist) {
			complete = false
		}
	}
	return complete
}

func (f *fileWatch) listen(watcher *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-watcher.Events:
			if !open {
				return
			}
			if !f.concerns(event.Name) {
				continue
			}
			// The watches below a folder that moved have moved with it.
			if event.Has(fsnotify.Rename) {
				for _, path := range watcher.WatchList() {
					if strings.HasPrefix(path, event.Name+string(filepath.Separator)) {
						_ = watcher.Remove(path)
					}
				}
			}
		case err, open := <-watcher.Errors:
			if !open {
				return
			}
			slog.Error("A change to a file may have been missed", "error", err)
		}
		time.AfterFunc(debounce, f.changed)
	}
}

func (f *fileWatch) concerns(path string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.targets.Has(path) || f.parents.Has(path) || f.targets.Has(filepath.Dir(path))
}

func (f *fileWatch) close() {
	if f.watcher != nil {
		_ = f.watcher.Close()
	}
}
