package names

import "runtime/debug"

// version is set by the linker in release builds.
var version string

// Version returns the version of this build: the one that the linker set, or else
// the one that go install recorded.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
