package hostfiles

import (
	"encoding/json"
	"fmt"
	"slices"
)

// edit is an applied setting, with what is needed to undo it.
type edit struct {
	Setting Setting `json:"setting"`

	// Prior is the key's value beforehand, or "" if it was absent.
	Prior string `json:"prior,omitempty"`

	// MadeSection is true if the section was absent or null.
	MadeSection bool `json:"madeSection,omitempty"`
}

// within runs change on the object that holds the setting's key.
func (s Setting) within(o *object, change func(*object) error) error {
	if s.Section == "" {
		return change(o)
	}
	name := o.spelling(s.Section)
	section, err := parseObject([]byte(o.get(name)))
	if err != nil {
		return fmt.Errorf("has a key %q that %w", s.Section, err)
	}
	if err := change(&section); err != nil {
		return err
	}
	o.set(name, section.compact())
	return nil
}

// apply makes the setting, and reports whether it did not hold before.
func (s Setting) apply(o *object) (e edit, changed bool, err error) {
	section := o.get(o.spelling(s.Section))
	e = edit{Setting: s, MadeSection: s.Section != "" && (section == "" || section == "null")}
	if e.MadeSection {
		// A null stays where it is, since it also voids any earlier member of that name.
		*o = append(*o, member{s.Section, json.RawMessage("{}")})
	}
	err = s.within(o, func(o *object) error {
		e.Prior = o.get(s.Key)
		value := s.Value
		if value == "" {
			list, err := s.list(e.Prior)
			if err != nil {
				return err
			}
			if s.Member != "" && !slices.Contains(list, s.Member) {
				list = append(list, s.Member)
			}
			value = JSON(list)
		}
		if changed = !sameJSON(value, e.Prior); changed {
			o.set(s.Key, value)
		}
		return nil
	})
	return e, changed, err
}

// undo takes the setting back, and leaves what others have added since.
func (e edit) undo(o *object) error {
	s := e.Setting
	err := s.within(o, func(o *object) error {
		if s.Value != "" {
			o.set(s.Key, e.Prior)
			return nil
		}
		now := o.get(s.Key)
		list, err := s.list(now)
		if err != nil || now == "" {
			return err
		}
		prior, _ := s.list(e.Prior)
		if !slices.Contains(prior, s.Member) {
			list = slices.DeleteFunc(list, func(m string) bool { return m == s.Member })
		}
		if slices.Equal(list, prior) {
			o.set(s.Key, e.Prior)
		} else {
			o.set(s.Key, JSON(list))
		}
		return nil
	})
	if e.MadeSection && o.get(s.Section) == "{}" {
		o.set(s.Section, "")
	}
	return err
}

func (s Setting) list(value string) ([]string, error) {
	var list []string
	if value != "" && json.Unmarshal([]byte(value), &list) != nil {
		return nil, fmt.Errorf("has a key %q that is not a list of strings", s.Key)
	}
	return append([]string{}, list...), nil
}
