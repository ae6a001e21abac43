package hostfiles

import (
	"path"
	"slices"
)

// Preview is the node's files as an Apply of some claims would leave them.
type Preview struct {
	editor *Editor
	claims map[string][]Claim
	read   map[string][]byte
}

// Preview changes nothing. Its result is good until the next Apply.
func (ed *Editor) Preview(claims []Claim) Preview {
	p := Preview{editor: ed, claims: map[string][]Claim{}, read: map[string][]byte{}}
	for _, group := range byPath(claims) {
		p.claims[group[0].Path] = group
	}
	return p
}

// Read returns nil for a file that would not exist, or cannot be read.
func (p Preview) Read(name string) []byte {
	data, ok := p.read[name]
	if ok {
		return data
	}
	if p.claims[name] == nil && p.editor.find(name) < 0 {
		data, _ = p.editor.root.ReadFile(name)
	} else if s, err := p.editor.prepare(name, p.claims[name]); err == nil {
		if data = s.want.data(); s.want != nil && s.want.Link != "" {
			target := s.want.Link
			if !path.IsAbs(target) {
				target = path.Join(path.Dir(name), target)
			}
			data, _ = p.editor.root.ReadFile(target)
		}
	}
	p.read[name] = data
	return data
}

// HasForeignFolder reports whether the folder dir exists, and was not made by the Editor.
func (p Preview) HasForeignFolder(dir string) bool {
	resolved, err := p.editor.root.Path(dir)
	return err == nil && p.editor.root.Exists(dir) && !slices.Contains(p.editor.record.Folders, p.editor.nodePath(resolved))
}

// List returns the files that would be in the folder dir and hold anything, in order.
func (p Preview) List(dir string) []string {
	names := p.editor.root.List(dir)
	for name := range p.claims {
		if path.Dir(name) == dir {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(sorted(names), func(name string) bool { return len(p.Read(name)) == 0 })
}
