package hostfiles

import (
	"bytes"
	"slices"
	"strings"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Changes describes the record by owner, without anything that may be secret: no
// file's content, no value that was there before, and no value in a section,
// which is where logins lie. The claims tell who made each setting.
func (ed *Editor) Changes(claims []Claim) map[string][]spokev1.NodeChange {
	changes := map[string][]spokev1.NodeChange{}
	for _, i := range ed.record.Items {
		first := ""
		if all := owners(i.Claims); len(all) > 0 {
			first = all[0]
		}
		switch {
		case i.Splice != nil:
			changes[first] = append(changes[first], spokev1.NodeChange{Path: i.Path, Value: i.Splice.New, Original: new(i.Splice.Old)})
		case !i.shared() && i.Original == nil:
			changes[first] = append(changes[first], spokev1.NodeChange{Path: i.Path, Original: new("")})
		case !i.shared():
			changes[first] = append(changes[first], spokev1.NodeChange{Path: i.Path})
		}
		for _, e := range i.Edits {
			owner := first
			if at := slices.IndexFunc(claims, func(c Claim) bool {
				return c.Path == i.Path && c.Setting != nil && c.Setting.slot() == e.Setting.slot()
			}); at >= 0 {
				owner = claims[at].Owner
			}
			changes[owner] = append(changes[owner], e.public(i.Path))
		}
	}
	for _, folder := range ed.record.Folders {
		changes[""] = append(changes[""], spokev1.NodeChange{Path: folder + "/"})
	}
	return changes
}

func (e edit) public(path string) spokev1.NodeChange {
	s := e.Setting
	change := spokev1.NodeChange{Path: path, Section: s.Section, Key: s.Key, Member: s.Member}
	if s.Section == "" {
		change.Value = s.Value
	}
	switch {
	case e.Prior == "":
		change.Original = new("")
	case s.Value == "":
		// To undo a member, it is enough to know whether the list had it.
		prior, _ := s.list(e.Prior)
		change.Original = new(JSON(slices.DeleteFunc(prior, func(m string) bool { return m != s.Member })))
	case sameJSON(e.Prior, change.Value):
		change.Original = new(change.Value)
	}
	return change
}

// Recover records a change again after the record was lost, and returns the claim that keeps it in place.
// It does nothing if the file no longer has the change. The caller must know that a whole file is the
// agent's. Without an original, undoing the change only removes it.
func (ed *Editor) Recover(owner string, change spokev1.NodeChange) (_ Claim, ok bool) {
	if folder, ok := strings.CutSuffix(change.Path, "/"); ok {
		if ed.root.Exists(folder) {
			ed.record.Folders = sorted(append(ed.record.Folders, folder))
		}
		return Claim{}, false
	}
	var original string
	if change.Original != nil {
		original = *change.Original
	}
	name, err := ed.root.Path(change.Path)
	if err != nil {
		return Claim{}, false
	}
	now, err := readFile(name)
	if err != nil || now == nil {
		return Claim{}, false
	}
	i := item{Path: change.Path, Claims: map[string][]string{}, Reload: true}
	if at := ed.find(change.Path); at >= 0 {
		i = ed.record.Items[at]
	}
	claim := Claim{Owner: owner, Path: change.Path, Reload: true}
	switch {
	case change.Key != "":
		if claim.Setting = settingIn(now.Data, change); claim.Setting == nil {
			return Claim{}, false
		}
		if !i.edits(*claim.Setting) {
			i.Edits = append(i.Edits, edit{Setting: *claim.Setting, Prior: original, MadeSection: change.Section != ""})
		}
		i.Last = now
	case change.Value != "":
		if !bytes.Contains(now.Data, []byte(change.Value)) {
			return Claim{}, false
		}
		claim.Splice = &Splice{Old: original, New: change.Value}
		i.Splice, i.Last = claim.Splice, now
	default:
		claim.Data, claim.Mode = now.Data, now.Mode
	}
	i.Claims[owner] = append(i.Claims[owner], claim.digest())
	ed.put(i)
	return claim, true
}

// settingIn returns the setting of a change as a file has it, or nil.
func settingIn(data []byte, change spokev1.NodeChange) *Setting {
	s := Setting{Section: change.Section, Key: change.Key, Member: change.Member}
	var value string
	o, err := parseObject(data)
	if err == nil {
		err = s.within(&o, func(o *object) error { value = o.get(s.Key); return nil })
	}
	if err != nil || value == "" {
		return nil
	}
	if s.Member != "" {
		if list, _ := s.list(value); !slices.Contains(list, s.Member) {
			return nil
		}
		return &s
	}
	if s.Value = change.Value; s.Value == "" && s.Section != "" {
		s.Value = value
	}
	if !sameJSON(s.Value, value) {
		return nil
	}
	return &s
}

// Claims returns claims that keep an owner's files as they are. Of a file that
// several owners share, each gets every setting.
func (ed *Editor) Claims(owner string) (claims []Claim) {
	for _, i := range ed.record.Items {
		if _, owns := i.Claims[owner]; !owns {
			continue
		}
		claim := Claim{Owner: owner, Path: i.Path, Reload: i.Reload, Splice: i.Splice}
		for _, e := range i.Edits {
			claim.Setting = &e.Setting
			claims = append(claims, claim)
		}
		if i.Splice != nil {
			claims = append(claims, claim)
		} else if s, err := ed.prepare(i.Path, nil); !i.shared() && err == nil && s.now != nil && s.writes() {
			claim.Data, claim.Mode = s.now.Data, s.now.Mode
			claims = append(claims, claim)
		}
	}
	return claims
}

// Original is a whole file as the Editor would restore it.
type Original struct {
	Path   string
	Owners []string
	Data   []byte
}

// Originals returns the whole files that existed before their first change.
func (ed *Editor) Originals() (originals []Original) {
	for _, i := range ed.record.Items {
		if !i.shared() && i.Original != nil {
			originals = append(originals, Original{Path: i.Path, Owners: owners(i.Claims), Data: i.Original.Data})
		}
	}
	return originals
}

// DropOriginal has a whole file removed, and not restored, once nothing claims it.
func (ed *Editor) DropOriginal(path string) {
	ed.record.Items[ed.find(path)].Original = nil
}

// DropPriors forgets that some of an owner's settings were there before they were claimed, so that undoing
// removes them. It returns the files that have such settings.
func (ed *Editor) DropPriors(owner string) (paths []string) {
	for _, i := range ed.record.Items {
		if _, owns := i.Claims[owner]; !owns {
			continue
		}
		for at := range i.Edits {
			e := &i.Edits[at]
			prior, _ := e.Setting.list(e.Prior)
			if sameJSON(e.Prior, e.Setting.Value) || slices.Contains(prior, e.Setting.Member) && e.Setting.Value == "" {
				e.Prior, e.MadeSection, paths = "", e.Setting.Section != "", append(paths, i.Path)
			}
		}
	}
	return sorted(paths)
}
