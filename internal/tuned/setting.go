package tuned

import (
	"fmt"
	"io/fs"
	"math/big"
	"path"
	"strings"
)

// The two trees that hold kernel settings.
const (
	SysctlDir = "/proc/sys/"
	SysfsDir  = "/sys/"
)

// Operator says how a setting's value bounds what the kernel holds.
type Operator string

// The operators of a setting.
const (
	Exactly Operator = "="
	AtLeast Operator = ">"
	AtMost  Operator = "<"
)

// Setting is a value for a file under SysctlDir or SysfsDir.
type Setting struct {
	// File is the file's path on the node, or a pattern of path.Match.
	File     string   `json:"file"`
	Operator Operator `json:"operator"`
	Value    string   `json:"value"`

	// Stock is true if the setting comes from a profile that ships with TuneD.
	// Those are written for many kernels, and name files that most lack.
	Stock bool `json:"stock,omitempty"`

	// Layer is the same for the settings of one profile, and greater for a profile than for those that it includes.
	Layer int `json:"layer,omitempty"`
}

// Sysctl returns the setting for a key in any spelling of sysctl.d(5). If its
// first separator is a slash, the key is a path. Otherwise dots separate, and a
// slash stands for a dot, as in net.ipv4.conf.eth0/100.rp_filter. It may be a pattern.
func Sysctl(key, value string) (Setting, error) {
	name := key
	if i := strings.IndexAny(key, "./"); i >= 0 && key[i] == '.' {
		name = swapSeparators.Replace(key)
	}
	name = toPattern.Replace(strings.TrimPrefix(name, "/"))
	if _, err := path.Match(name, ""); err != nil || name == "." || !fs.ValidPath(name) {
		return Setting{}, fmt.Errorf("%q is not a sysctl's name, such as vm.max_map_count, or a pattern, such as net.ipv4.conf.*.rp_filter", key)
	}
	return Setting{File: SysctlDir + name, Operator: Exactly, Value: value}, nil
}

var (
	swapSeparators = strings.NewReplacer(".", "/", "/", ".")

	// toPattern turns a shell's pattern into one of path.Match.
	toPattern = strings.NewReplacer("[!", "[^", `\`, `\\`)
)

// IsPattern reports whether File stands for whichever files match it.
func (s Setting) IsPattern() bool { return strings.ContainsAny(s.File, `*?[\`) }

// IsSysctl reports whether File lies under SysctlDir.
func (s Setting) IsSysctl() bool { return strings.HasPrefix(s.File, SysctlDir) }

// Name returns what people call a file: a sysctl's dotted key, or else the path.
func Name(file string) string {
	if name, ok := strings.CutPrefix(file, SysctlDir); ok {
		return swapSeparators.Replace(name)
	}
	return file
}

// SameValue reports whether two values differ in white space at most. The
// kernel prints tabs where people write spaces.
func SameValue(a, b string) bool { return Compact(a) == Compact(b) }

// Compact returns a value with single spaces between its fields.
func Compact(value string) string { return strings.Join(strings.Fields(value), " ") }

// SatisfiedBy reports whether a file that holds value needs no write.
func (s Setting) SatisfiedBy(value string) bool {
	have, want := integer(value), integer(s.Value)
	if s.Operator == Exactly || have == nil || want == nil {
		return SameValue(value, s.Value)
	}
	if s.Operator == AtLeast {
		return have.Cmp(want) >= 0
	}
	return have.Cmp(want) <= 0
}

// integer returns nil for anything else. Some sysctls exceed an int64.
func integer(s string) *big.Int {
	n, _ := new(big.Int).SetString(strings.TrimSpace(s), 10)
	return n
}
