// Package version says which Hubward this is.
package version

import "runtime/debug"

// Version is set by the linker in release builds.
var Version string

// String returns the linked version, or else the one that go install recorded.
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
