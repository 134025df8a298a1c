package server

import (
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/admin"
)

// StateDir is the folder for what Tollgate keeps on this machine. If it is
// empty, the folder is the user's default one for state.
type StateDir string

// AddFlag binds the folder to --state-dir.
func (d *StateDir) AddFlag(flags *pflag.FlagSet) {
	flags.StringVar((*string)(d), "state-dir", "",
		"`folder` for a generated admin token, usage that waits for the database and, without Redis, the default database (default ~/.local/state/tollgate)")
}

// File returns the path of a file in the folder, or "" if there is no folder.
func (d StateDir) File(name string) string {
	if d != "" {
		return filepath.Join(string(d), name)
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "tollgate", name)
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "tollgate", name)
	}
	return ""
}

// TokenFile returns where a generated admin token is kept, or "" if there is no folder.
func (d StateDir) TokenFile() admin.TokenFile { return admin.TokenFile(d.File("admin-token")) }
