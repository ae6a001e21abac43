package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/fault"
)

// Report is what one Apply did.
type Report struct {
	// Failures has the first error of each owner that had one.
	Failures map[string]error

	// Leftover says why the record is not up to date, or why a folder that was
	// made for a file has outlasted it.
	Leftover error

	// Repairs has a sentence for each change by hand that was set back.
	Repairs []string

	// Watch lists the claimed files and the record, as the agent opens them.
	Watch []string

	// Unsettled asks for another Apply after SettleTime.
	Unsettled bool
}

// Check returns what would keep claims from holding, and changes nothing.
func (l *Ledger) Check(claims []Claim) error {
	for _, group := range byPath(claims) {
		if _, err := l.prepare(group[0].Path, group); err != nil {
			return err
		}
	}
	return nil
}

// Apply makes the claims hold, in their order, and then undoes every other
// change, the latest first. No two claims may clash. A file that fails keeps
// no other from being written.
func (l *Ledger) Apply(claims []Claim) Report {
	report := Report{Failures: map[string]error{}}
	steps := l.prepareAll(claims, &report)
	for _, s := range steps {
		l.begin(s)
	}
	if err := l.save(); err != nil {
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
		l.finish(s, &report)
	}
	report.Leftover = cmp.Or(l.removeFolders(), l.save())
	if len(l.record.Items) > 0 {
		report.Watch = append(report.Watch, l.store.Paths()...)
	}
	return report
}

func (l *Ledger) prepareAll(claims []Claim, report *Report) []step {
	groups := byPath(claims)
	var paths []string
	for _, group := range groups {
		paths = append(paths, group[0].Path)
	}
	for _, i := range slices.Backward(l.record.Items) {
		if !slices.Contains(paths, i.Path) {
			paths, groups = append(paths, i.Path), append(groups, nil)
		}
	}

	var steps []step
	taken := map[string]string{}
	for i, path := range paths {
		s, err := l.prepare(path, groups[i])
		if s.name != "" {
			report.Watch = append(report.Watch, s.name)
		}
		if other, ok := taken[s.name]; ok && err == nil {
			err = fault.SettingConflict.Errorf("%s is the same file as %s; remove the symbolic link between them", path, other)
		}
		switch {
		case err != nil:
			report.fail(err, owners(s.known.Claims))
			for _, claim := range groups[i] {
				report.fail(err, []string{claim.Owner})
			}
		case s.justEmptied():
			report.Unsettled = true
			report.fail(fault.Reloading.Errorf("%s is being written by someone else", path), s.touched())
		default:
			taken[s.name] = path
			steps = append(steps, s)
		}
	}
	return steps
}

// begin notes what the step is about to do.
func (l *Ledger) begin(s step) {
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
	l.put(during)
	if during.Reload {
		l.record.Unseen = sorted(append(l.record.Unseen, s.touched()...))
	}
	for dir := filepath.Dir(s.name); s.want != nil; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		l.record.Folders = sorted(append(l.record.Folders, l.spell(dir)))
	}
}

func (l *Ledger) finish(s step, report *Report) {
	var unswept error
	if !l.swept[s.name] || s.writes() || len(s.claims) == 0 {
		unswept = host.RemoveTemporaries(s.name)
	}
	if s.writes() {
		l.beforeWrite()
		if err := writeFile(s.name, s.want); err != nil {
			report.fail(&fileError{"writing", s.known.Path, err}, s.touched())
			return
		}
		// Only now, or a write that keeps failing would have the runtime reload at every try.
		if s.during.Reload {
			l.generation++
		}
		if s.repairs() {
			verb := "changed"
			if s.now == nil {
				verb = "deleted"
			}
			report.Repairs = append(report.Repairs, fmt.Sprintf("%s was %s by hand, and has been put back", s.known.Path, verb))
		}
	}
	delete(l.swept, s.name)
	if unswept != nil {
		// They may hold credentials, so the file stays on record until they are gone.
		report.fail(&fileError{"removing the temporary files beside", s.known.Path, unswept}, owners(s.known.Claims, s.after.Claims))
	}
	switch {
	case len(s.claims) > 0:
		l.swept[s.name] = unswept == nil
		l.put(s.after)
	case unswept == nil:
		l.forget(s.known.Path)
	}
}

// removeFolders removes the folders that were made for files that are gone.
// One that somebody else has put a file in is theirs from then on.
func (l *Ledger) removeFolders() (failure error) {
	var needed []string
	for _, i := range l.record.Items {
		if name, err := l.root.Path(path.Dir(i.Path)); err == nil {
			needed = append(needed, l.spell(name)+"/")
		}
	}
	for at, folder := range slices.Backward(l.record.Folders) {
		if slices.ContainsFunc(needed, func(dir string) bool { return strings.HasPrefix(dir, folder+"/") }) {
			continue
		}
		l.beforeWrite()
		name, err := l.root.Path(folder)
		if err == nil {
			err = syscall.Rmdir(name)
		}
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EIO) {
			failure = cmp.Or[error](failure, &fileError{"removing the folder", folder, err})
			continue
		}
		l.record.Folders = slices.Delete(l.record.Folders, at, at+1)
	}
	return failure
}

// spell returns a name that the agent opens as the node spells it.
func (l *Ledger) spell(name string) string {
	return path.Join("/", strings.TrimPrefix(name, filepath.Clean(string(l.root))))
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
