package hostfiles

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

// SettleTime is how long a shared file that was just emptied is left alone.
// Whoever emptied it is most likely about to fill it, and would lose the text
// if the file were replaced meanwhile.
const SettleTime = 500 * time.Millisecond

// step is the change to one file.
type step struct {
	change
	known  item
	claims []Claim

	// name is the file as the agent opens it, and now is what it holds.
	name string
	now  *file
}

func (ed *Editor) prepare(name string, claims []Claim) (s step, err error) {
	s.claims, s.known = claims, item{Path: name}
	at := ed.find(name)
	if at >= 0 {
		s.known = ed.record.Items[at]
	}
	// A link in place of a shared file is followed, since its target is the
	// administrator's file. One in place of a whole file is replaced.
	if s.known.shared() || len(claims) > 0 && (claims[0].Setting != nil || claims[0].Splice != nil) {
		s.name, err = ed.root.Path(name)
	} else if s.name, err = ed.root.Path(path.Dir(name)); err == nil {
		s.name = filepath.Join(s.name, path.Base(name))
	}
	if err == nil {
		s.now, err = readFile(s.name)
	}
	if err != nil {
		return s, fmt.Errorf("reading %s: %w", name, host.WithoutPath(err))
	}
	if at < 0 {
		s.known.Original = s.now
	}
	if s.change, err = plan(s.known, s.now, claims); err != nil {
		return s, task.Errorf(reasons.RuntimeConfigInvalid, "%s %w; fix it by hand", name, err)
	}
	return s, nil
}

func (s *step) writes() bool { return !s.want.equal(s.now) }

// touched returns the owners for whom the step changes something.
func (s *step) touched() []string {
	return slices.DeleteFunc(owners(s.known.Claims, s.after.Claims), func(owner string) bool {
		return slices.Equal(s.known.Claims[owner], s.after.Claims[owner]) &&
			!slices.ContainsFunc(s.unmet, func(c Claim) bool { return c.Owner == owner })
	})
}

// repairs reports whether someone has changed the file since a claim was applied.
func (s *step) repairs() bool {
	return slices.ContainsFunc(s.unmet, func(c Claim) bool { return slices.Contains(s.known.Claims[c.Owner], c.digest()) })
}

func (s *step) justEmptied() bool {
	if !s.during.shared() || !s.writes() || s.now == nil || len(s.now.Data) > 0 {
		return false
	}
	info, err := os.Stat(s.name)
	if err != nil {
		return false
	}
	// A file from far in the future is one from before the clock was set back.
	age := time.Since(info.ModTime())
	return -time.Minute < age && age < SettleTime
}
