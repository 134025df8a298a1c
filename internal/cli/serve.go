package cli

import (
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/dropin"
	"github.com/tollgate-rls/tollgate/internal/platform/settings"
	"github.com/tollgate-rls/tollgate/internal/platform/tuning"
	"github.com/tollgate-rls/tollgate/internal/server"
)

// newServeCommand returns the command that runs a replica. It logs commandWarnings at the start, with those of the settings.
func newServeCommand(commandWarnings ...string) *cobra.Command {
	var given server.Settings
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the rate limit service", Args: noArguments,
		Example: "  tollgate --rules rules.yaml --redis-url redis://localhost:6379\n\n" +
			"Each flag can also be a variable, such as TOLLGATE_REDIS_URL, or a line in the --config file.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			origins, warnings, err := resolveSettings(cmd.Flags(), &given)
			if err != nil {
				return err
			}
			log := given.Log.NewLogger(cmd.ErrOrStderr())
			for _, warning := range slices.Concat(commandWarnings, warnings) {
				log.Warn(warning)
			}
			tuning.Heap(log)
			tuning.Timers()
			return server.Run(cmd.Context(), server.Options{
				Settings: given,
				Origins:  origins,
				Log:      log,
				Console:  server.Console{Writer: cmd.OutOrStdout(), IsTerminal: isTerminal(cmd.OutOrStdout())},
			})
		},
	}
	given.AddFlags(cmd.Flags())
	return cmd
}

// resolveSettings fills in the flags that are not on the command line, from
// variables and the settings file. It reads the variables of envoyproxy/ratelimit
// only when run under that name, because many programs use names such as PORT.
func resolveSettings(flags *pflag.FlagSet, given *server.Settings) (origins settings.Origins, warnings []string, err error) {
	origins, err = settings.Resolve(flags)
	if err != nil {
		return nil, nil, err
	}
	if runsAsDropIn() {
		applied, err := dropin.Apply(os.Environ(), flags, origins)
		if err != nil {
			return nil, nil, err
		}
		warnings = applied.Warnings
		given.Rules.List = applied.ListRules
		given.Listeners.ExtraPortsOptional = true
	}
	return origins, append(warnings, settings.Misspelt(flags)...), nil
}
