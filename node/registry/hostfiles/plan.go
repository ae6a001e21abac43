package hostfiles

import (
	"bytes"
	"slices"

	"github.com/hubward/hubward/node/host"
)

// item is what the record holds about one file.
type item struct {
	Path string `json:"path"`

	// Original is the file before the first change.
	Original *file `json:"original"`

	// Claims are the digests of those that were last made to hold, by owner.
	Claims map[string][]string `json:"claims"`
	Reload bool                `json:"reload,omitempty"`

	// Edits and Splice are the changes to a shared file.
	Edits  []edit  `json:"edits,omitempty"`
	Splice *Splice `json:"splice,omitempty"`

	// Last is a shared file as it was last seen, so that the administrator's
	// part comes back too if the file is deleted.
	Last *file `json:"last,omitempty"`
}

func (i *item) shared() bool { return len(i.Edits) > 0 || i.Splice != nil }

// change turns a file's current content into its claimed content.
type change struct {
	// want is the file afterwards.
	want *file

	// during is recorded before the write, and can undo the file whether or not the write happens. after
	// replaces it once the write has succeeded.
	during, after item

	// unmet are the claims that the file did not satisfy.
	unmet []Claim
}

// plan computes the change that applies claims to the item's file. With no claims, it restores the
// original.
func plan(known item, now *file, claims []Claim) (change, error) {
	c := change{after: item{Path: known.Path, Original: known.Original, Reload: known.Reload, Claims: map[string][]string{}}}
	for _, claim := range claims {
		c.after.Claims[claim.Owner] = append(c.after.Claims[claim.Owner], claim.digest())
		c.after.Reload = claim.Reload
	}
	var err error
	switch {
	case len(known.Edits) > 0 || len(claims) > 0 && claims[0].Setting != nil:
		err = c.planSettings(known, now, claims)
	case known.Splice != nil || len(claims) > 0 && claims[0].Splice != nil:
		c.planSplice(known, now, claims)
	case len(claims) == 0:
		c.want = known.Original
	default:
		if c.want = newFile(claims[0].Data, claims[0].Mode); !c.want.equal(now) {
			c.unmet = claims
		}
	}
	c.during = known
	c.during.Reload = c.after.Reload
	c.during.Edits = slices.Clone(known.Edits)
	for _, e := range c.after.Edits {
		if !slices.ContainsFunc(known.Edits, func(old edit) bool { return old.Setting.slot() == e.Setting.slot() }) {
			c.during.Edits = append(c.during.Edits, e)
		}
	}
	if c.after.Splice != nil {
		c.during.Splice = c.after.Splice
	}
	return c, err
}

// planSettings undoes every earlier edit, which leaves only the administrator's content, and then applies
// the claimed settings to that.
func (c *change) planSettings(known item, now *file, claims []Claim) error {
	deleted := now == nil
	if deleted {
		now = known.Last
	}
	current, err := parseObject(now.data())
	if err != nil {
		return err
	}
	result := slices.Clone(current)
	for _, e := range slices.Backward(known.Edits) {
		if err := e.undo(&result); err != nil {
			return err
		}
	}
	if original, err := parseObject(known.Original.data()); len(claims) == 0 && err == nil && sameJSON(original.compact(), result.compact()) {
		c.want = known.Original
		return nil
	}

	for _, claim := range claims {
		e, _, err := claim.Setting.apply(&result)
		if err != nil {
			return err
		}
		if !c.after.edits(e.Setting) {
			c.after.Edits = append(c.after.Edits, e)
		}
		scratch := slices.Clone(current)
		if _, changed, _ := claim.Setting.apply(&scratch); changed || deleted || claim.Mode != 0 && claim.Mode != now.Mode {
			c.unmet = append(c.unmet, claim)
		}
	}
	c.want = now
	if len(c.unmet) > 0 || slices.ContainsFunc(known.Edits, func(e edit) bool { return !c.after.edits(e.Setting) }) {
		data, err := result.indented()
		if err != nil {
			return err
		}
		c.want = now.with(data)
		if len(claims) > 0 && claims[0].Mode != 0 {
			c.want.Mode = claims[0].Mode
		}
	}
	c.after.Last = c.want
	return nil
}

func (i *item) edits(s Setting) bool {
	return slices.ContainsFunc(i.Edits, func(e edit) bool { return e.Setting.slot() == s.slot() })
}

func (c *change) planSplice(known item, now *file, claims []Claim) {
	if now == nil {
		now = known.Last
	}
	text := now.data()
	if old := known.Splice; old != nil {
		text = bytes.Replace(text, []byte(old.New), []byte(old.Old), 1)
	}
	if len(claims) > 0 {
		s := claims[0].Splice
		c.after.Splice = s
		switch {
		case bytes.Contains(now.data(), []byte(s.New)):
			text = now.data()
		case host.Digest(string(text)) == s.Base:
			text = slices.Concat(text[:s.Offset], []byte(s.New), text[s.Offset+len(s.Old):])
			c.unmet = claims
		}
	}
	if len(text) > 0 || now != nil && known.Original != nil {
		c.want = now.with(text)
	}
	c.after.Last = c.want
}
