// Package version says which build of Tollgate this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// A release and the image set these with the linker's -X. Other builds have what Go recorded.
var version, commit string

// Version returns the release, such as v0.1.0, or else Go's name for the source that was built.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, build.Main.Version, "unknown")
	}
	return cmp.Or(version, "unknown")
}

// Commit returns the git commit that was built, or "unknown".
func Commit() string { return cmp.Or(commit, recordedCommit(), "unknown") }

func recordedCommit() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, setting := range build.Settings {
		if setting.Key == "vcs.revision" {
			return setting.Value
		}
	}
	return ""
}
