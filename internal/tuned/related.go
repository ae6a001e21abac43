package tuned

import "cmp"

// aliases are second names for one variable of the kernel.
var aliases = map[string]string{
	SysctlDir + "net/ipv4/conf/all/forwarding":           SysctlDir + "net/ipv4/ip_forward",
	SysctlDir + "net/nf_conntrack_max":                   SysctlDir + "net/netfilter/nf_conntrack_max",
	SysctlDir + "vm/nr_hugepages_mempolicy":              SysctlDir + "vm/nr_hugepages",
	SysfsDir + "module/kernel/parameters/panic":          SysctlDir + "kernel/panic",
	SysfsDir + "module/kernel/parameters/panic_on_warn":  SysctlDir + "kernel/panic_on_warn",
	SysfsDir + "module/nf_conntrack/parameters/hashsize": SysctlDir + "net/netfilter/nf_conntrack_buckets",
}

// Identity is the same for files that are one value in every kernel.
func Identity(file string) string { return cmp.Or(aliases[file], file) }

// Counterpart returns the file that the kernel sets to 0 when this one is
// written, if there is one.
func Counterpart(file string) string { return counterparts[file] }

var counterparts = func() map[string]string {
	both := map[string]string{}
	for _, pair := range [][2]string{
		{"vm/dirty_bytes", "vm/dirty_ratio"},
		{"vm/dirty_background_bytes", "vm/dirty_background_ratio"},
		{"vm/overcommit_kbytes", "vm/overcommit_ratio"},
	} {
		a, b := SysctlDir+pair[0], SysctlDir+pair[1]
		both[a], both[b] = b, a
	}
	return both
}()

// Contradicts reports whether a kernel cannot hold both settings.
func (s Setting) Contradicts(other Setting) bool {
	if Identity(s.File) == Identity(other.File) {
		return !s.SatisfiedBy(other.Value) && !other.SatisfiedBy(s.Value)
	}
	return Counterpart(s.File) == other.File && !SameValue(s.Value, "0") && !SameValue(other.Value, "0")
}
