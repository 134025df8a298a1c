package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/dropin"
	"github.com/tollgate-rls/tollgate/internal/platform/settings"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// runsAsDropIn reports whether the program was started under the name of envoyproxy/ratelimit.
func runsAsDropIn() bool { return filepath.Base(os.Args[0]) == dropin.Name }

// newDropInCommand returns the command to run under that name. envoyproxy/ratelimit reads no
// arguments, so a deployment of it may pass any. They are ignored unless one is meant for Tollgate.
func newDropInCommand(args []string) *cobra.Command {
	root := newRootCommand()
	if len(args) > 0 && !isMeantForTollgate(root, args) {
		// The warning shows no argument, since any may be a password.
		root = newRootCommand("the command's arguments are ignored, as envoyproxy/ratelimit ignores them")
		root.SetArgs([]string{})
	}
	return root
}

// isMeantForTollgate reports whether any argument is a command or a flag of Tollgate's, even a misspelt one.
func isMeantForTollgate(root *cobra.Command, args []string) bool {
	// Cobra adds its own commands and flags only when it runs.
	known := slices.Concat(commandNames(root), settings.FlagNames(root.Flags()), []string{"help", "completion"})
	for i, arg := range args {
		name := nameOnly(strings.TrimLeft(arg, "-"))
		mayBeValue := i > 0 && !strings.HasPrefix(arg, "-")
		isNearlyKnown := !mayBeValue && suggest.Closest(name, known) != ""
		isKnown := slices.Contains(known, name) || arg == "-h"
		if isKnown || isNearlyKnown {
			return true
		}
	}
	return false
}
