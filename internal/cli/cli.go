// Package cli is the commands of tollgate. serve runs a replica, check and
// explain read rule files, and accounts and keys call the admin API of a running replica.
package cli

import (
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// NewCommand returns the root command: serve under another name, with the other commands below it.
func NewCommand() *cobra.Command {
	root := newServeCommand()
	root.Use, root.Short = "tollgate", "Tollgate is a rate limit service for Envoy. With no command, it serves."
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(hidePasswords)
	root.AddCommand(newServeCommand(), newCheckCommand(), newExplainCommand(), newAccountsCommand(), newKeysCommand(), newVersionCommand())
	return root
}

// urlAfterScheme matches the part of a URL that may hold a password.
var urlAfterScheme = regexp.MustCompile(`://[^\s"]*`)

// hidePasswords cuts the URLs in an error of the flag parser, which quotes an
// argument that it cannot read, such as -database-url=… with one dash.
func hidePasswords(_ *cobra.Command, err error) error {
	if !urlAfterScheme.MatchString(err.Error()) {
		return err
	}
	return errors.New(urlAfterScheme.ReplaceAllString(err.Error(), "://…"))
}

// noArguments refuses any argument, as cobra.NoArgs does, but never prints one
// that could be a Redis URL with its password.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if strings.ContainsAny(args[0], ":@") {
		return errors.New("an address or URL needs a flag before it; see --help")
	}
	var commands []string
	for _, other := range cmd.Commands() {
		commands = append(commands, other.Name())
	}
	return fmt.Errorf("unknown command %q%s", args[0], suggest.Hint(args[0], commands))
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: noArguments,
		Run: func(cmd *cobra.Command, _ []string) {
			if build, ok := debug.ReadBuildInfo(); ok {
				_, _ = fmt.Fprintln(cmd.OutOrStdout(), "tollgate", build.Main.Version, build.GoVersion)
			}
		},
	}
}
