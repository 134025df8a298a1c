// Package cli is the commands of tollgate. serve runs a replica, check and
// explain read rule files, and the others call the admin API of a running replica.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/platform/settings"
	"github.com/tollgate-rls/tollgate/internal/platform/version"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// NewCommand returns the root command: serve under another name, with the other commands below it.
func NewCommand() *cobra.Command {
	if runsAsDropIn() {
		return newDropInCommand(os.Args[1:])
	}
	return newRootCommand()
}

// newRootCommand passes its warnings to [newServeCommand].
func newRootCommand(warnings ...string) *cobra.Command {
	root := newServeCommand(warnings...)
	root.Use, root.Short = "tollgate", "Tollgate is a rate limit service for Envoy. With no command, it serves."
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(newServeCommand(), newInitCommand(), newCheckCommand(), newExplainCommand(), newAccountsCommand(), newKeysCommand(),
		newCreditsCommand(), newUsageCommand(), newLedgerCommand(), newLimitsCommand(), newTokensCommand(), newWebhooksCommand(), newVersionCommand())
	return root
}

// explainFlagError replaces an error of the flag parser with one that suggests what was meant.
// It quotes no URL and no flag's value, as the parser would for -database-url=… with one dash.
// Either may hold a password.
func explainFlagError(cmd *cobra.Command, err error) error {
	// After a misspelt command, the flags of the command that was meant are unknown too.
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return noArguments(cmd, args)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if strings.Contains(invalid.GetValue(), "://") {
			return fmt.Errorf("--%s does not take a URL; is its value missing?", invalid.GetFlag().Name)
		}
		return err
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if letters := unknown.GetSpecifiedShortnames(); letters != "" {
			return fmt.Errorf("unknown flag: -%s; a flag's name comes after two dashes", nameOnly(letters))
		}
		name := nameOnly(unknown.GetSpecifiedName())
		if name == "version" {
			return errors.New("unknown flag: --version; run tollgate version")
		}
		if closest := suggest.Closest(name, settings.FlagNames(cmd.Flags())); closest != "" {
			return fmt.Errorf("unknown flag: --%s; did you mean --%s?", name, closest)
		}
		return fmt.Errorf("unknown flag: --%s; see %s --help", name, cmd.CommandPath())
	}
	if malformed, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return fmt.Errorf("bad flag syntax: %s", nameOnly(malformed.GetSpecifiedFlag()))
	}
	return err
}

// nameOnly returns an argument up to where a flag's name must end.
func nameOnly(argument string) string {
	if end := strings.IndexAny(argument, "=: "); end >= 0 {
		return argument[:end]
	}
	return argument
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
	return fmt.Errorf("unknown command %q%s", args[0], suggest.Hint(args[0], commandNames(cmd)))
}

func commandNames(parent *cobra.Command) (names []string) {
	for _, cmd := range parent.Commands() {
		names = append(names, cmd.Name())
	}
	return names
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version and the commit", Args: noArguments,
		Run: func(cmd *cobra.Command, _ []string) {
			_, _ = fmt.Fprintln(cmd.OutOrStdout(), "tollgate", version.Version(), runtime.Version(), "commit", version.Commit())
		},
	}
}
