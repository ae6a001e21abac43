package hostfiles

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

// Report is what one Apply did.
type Report struct {
	// Failures has the first error of each owner that had one.
	Failures map[string]error

	// CleanupErr says why the record could not be saved, or an empty folder could not be removed.
	CleanupErr error

	// Repairs has a sentence for each change by hand that was set back.
	Repairs []string

	// Watch lists the claimed files and the record, as the agent opens them.
	Watch []string

	// Unsettled means that someone else is writing a file. The caller applies again after SettleTime.
	Unsettled bool
}

// Check returns the error that applying the claims would meet, and changes nothing.
func (ed *Editor) Check(claims []Claim) error {
	for _, group := range byPath(claims) {
		if _, err := ed.prepare(group[0].Path, group); err != nil {
			return err
		}
	}
	return nil
}

// Apply writes the claims in order, and then undoes every other change, the latest first. No two claims
// may conflict. An error in one file does not stop the others.
func (ed *Editor) Apply(claims []Claim) Report {
	report := Report{Failures: map[string]error{}}
	steps := ed.prepareAll(claims, &report)
	for _, s := range steps {
		ed.begin(s)
	}
	if err := ed.save(); err != nil {
		for _, s := range steps {
			if s.writes() {
				report.fail(err, s.touched())
			}
		}
		// Nothing new may be written without its original on record, but a full
		// disk must not stop a withdrawal.
		steps = slices.DeleteFunc(steps, func(s step) bool { return len(s.claims) > 0 })
	}
	for _, s := range steps {
		ed.finish(s, &report)
	}
	report.CleanupErr = cmp.Or(ed.removeFolders(), ed.save())
	if len(ed.record.Items) > 0 {
		report.Watch = append(report.Watch, ed.store.Paths()...)
	}
	return report
}

func (ed *Editor) prepareAll(claims []Claim, report *Report) []step {
	groups := byPath(claims)
	var paths []string
	for _, group := range groups {
		paths = append(paths, group[0].Path)
	}
	for _, i := range slices.Backward(ed.record.Items) {
		if !slices.Contains(paths, i.Path) {
			paths, groups = append(paths, i.Path), append(groups, nil)
		}
	}

	var steps []step
	taken := map[string]string{}
	for i, path := range paths {
		s, err := ed.prepare(path, groups[i])
		if s.name != "" {
			report.Watch = append(report.Watch, s.name)
		}
		if other, ok := taken[s.name]; ok && err == nil {
			err = task.Errorf(reasons.SettingConflict, "%s is the same file as %s; remove the symbolic link between them", path, other)
		}
		switch {
		case err != nil:
			report.fail(err, owners(s.known.Claims))
			for _, claim := range groups[i] {
				report.fail(err, []string{claim.Owner})
			}
		case s.justEmptied():
			report.Unsettled = true
			report.fail(task.Errorf(reasons.Reloading, "%s is being written by someone else", path), s.touched())
		default:
			taken[s.name] = path
			steps = append(steps, s)
		}
	}
	return steps
}

// begin adds the step to the record before the file is written.
func (ed *Editor) begin(s step) {
	if !s.writes() {
		return
	}
	during := s.during
	during.Claims = maps.Clone(s.known.Claims)
	for _, owner := range s.touched() {
		if during.Claims == nil {
			during.Claims = map[string][]string{}
		}
		during.Claims[owner] = s.known.Claims[owner]
	}
	ed.put(during)
	if during.Reload {
		ed.record.AwaitingReload = sorted(append(ed.record.AwaitingReload, s.touched()...))
	}
	for dir := filepath.Dir(s.name); s.want != nil; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		ed.record.Folders = sorted(append(ed.record.Folders, ed.nodePath(dir)))
	}
}

func (ed *Editor) finish(s step, report *Report) {
	var cleanupErr error
	if !ed.cleaned[s.name] || s.writes() || len(s.claims) == 0 {
		cleanupErr = host.RemoveTemporaries(s.name)
	}
	if s.writes() {
		ed.beforeWrite()
		if err := writeFile(s.name, s.want); err != nil {
			report.fail(fmt.Errorf("writing %s: %w", s.known.Path, host.WithoutPath(err)), s.touched())
			return
		}
		slog.Debug("Wrote a file", "path", s.known.Path, "entries", s.touched(), "isOriginal", len(s.claims) == 0, "removed", s.want == nil)
		// Count only successful writes, or a failing one would reload the runtime at every retry.
		if s.during.Reload {
			ed.generation++
		}
		if s.repairs() {
			verb := "changed"
			if s.now == nil {
				verb = "deleted"
			}
			report.Repairs = append(report.Repairs, fmt.Sprintf("%s was %s by hand, and has been put back", s.known.Path, verb))
		}
	}
	delete(ed.cleaned, s.name)
	if cleanupErr != nil {
		// They may hold credentials, so the file stays on record until they are gone.
		report.fail(fmt.Errorf("removing the temporary files beside %s: %w", s.known.Path, host.WithoutPath(cleanupErr)), owners(s.known.Claims, s.after.Claims))
	}
	switch {
	case len(s.claims) > 0:
		ed.cleaned[s.name] = cleanupErr == nil
		ed.put(s.after)
	case cleanupErr == nil:
		ed.forget(s.known.Path)
	}
}

// removeFolders removes the folders that were made for files that are gone.
// One that somebody else has put a file in is theirs from then on.
func (ed *Editor) removeFolders() (failure error) {
	var needed []string
	for _, i := range ed.record.Items {
		if name, err := ed.root.Path(path.Dir(i.Path)); err == nil {
			needed = append(needed, ed.nodePath(name)+"/")
		}
	}
	for at, folder := range slices.Backward(ed.record.Folders) {
		if slices.ContainsFunc(needed, func(dir string) bool { return strings.HasPrefix(dir, folder+"/") }) {
			continue
		}
		ed.beforeWrite()
		name, err := ed.root.Path(folder)
		if err == nil {
			err = syscall.Rmdir(name)
		}
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EIO) {
			failure = cmp.Or(failure, fmt.Errorf("removing the folder %s: %w", folder, host.WithoutPath(err)))
			continue
		}
		ed.record.Folders = slices.Delete(ed.record.Folders, at, at+1)
	}
	return failure
}

// nodePath turns one of the agent's paths into the node's.
func (ed *Editor) nodePath(name string) string {
	return path.Join("/", strings.TrimPrefix(name, filepath.Clean(string(ed.root))))
}

func (r *Report) fail(err error, owners []string) {
	for _, owner := range owners {
		if r.Failures[owner] == nil {
			r.Failures[owner] = err
		}
	}
}

func byPath(claims []Claim) [][]Claim {
	var groups [][]Claim
	index := map[string]int{}
	for _, claim := range claims {
		at, ok := index[claim.Path]
		if !ok {
			at, index[claim.Path] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], claim)
	}
	return groups
}
