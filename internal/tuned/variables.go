package tuned

import (
	"path"

	"github.com/hubward/hubward/api/reasons"
)

const variablesUnit = "variables"

// VariablesDir is the only folder from which [variables] may include a file.
// Any other would let a profile show a node's secrets in a status message.
const VariablesDir = "/etc/tuned"

func (r *resolver) defineVariables(u *unit) error {
	for opt := range u.options.all() {
		define := r.define
		if opt.key == "include" {
			define = r.includeVariables
		}
		if err := define(opt); err != nil {
			return u.at(opt, err)
		}
	}
	return nil
}

func (r *resolver) define(opt option) error {
	if !variableName.MatchString(opt.key) {
		return Errorf(reasons.InvalidProfile, "a variable's name has only letters, digits and underscores, unlike %q", opt.key)
	}
	value, err := r.expand(opt.value)
	r.variables[opt.key] = value
	return err
}

func (r *resolver) includeVariables(include option) error {
	name := path.Clean(include.value)
	if path.Dir(name) != VariablesDir {
		return Errorf(reasons.InvalidProfile, "a file of variables must lie in %s", VariablesDir)
	}
	data, err := r.node.ReadVariables(name)
	if err != nil {
		return Errorf(reasons.InvalidProfile, "%v", err)
	}
	file, err := Parse("[variables]\n" + string(data))
	if err != nil {
		return Errorf(reasons.InvalidProfile, "%s is not a list of name=value", name)
	}
	for _, s := range file.sections {
		for opt := range s.all() {
			if err := r.define(opt); err != nil {
				return err
			}
		}
	}
	return nil
}
