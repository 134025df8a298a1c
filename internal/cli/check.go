package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/rulefiles"
	"github.com/tollgate-rls/tollgate/internal/server"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
)

func newCheckCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Report every problem in rule files, read together as the service would",
		Long: "Report every problem in rule files, read together as the service would.\n" +
			"With no PATH it reads those that TOLLGATE_RULES or the file in TOLLGATE_CONFIG names, or else " + server.DefaultRules + ".",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				path, err := serviceRules("")
				if err != nil {
					return err
				}
				paths = []string{path}
			}
			rules, err := loadRules(cmd.ErrOrStderr(), paths...)
			if err != nil {
				return err
			}
			if strict && len(rules.Warnings) > 0 {
				return errors.New("warnings count as errors with --strict")
			}
			for _, name := range rules.DomainNames() {
				d := rules.Domain(name)
				if d.Size == 0 {
					cmd.PrintErrf("domain %q has no descriptors, so it limits nothing\n", name)
				}
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "domain %q is good: %s, %s, %s\n",
					name, plural(d.Size, "rule"), plural(len(d.Tiers), "tier"), plural(d.KeyCount(), "API key"))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}

// serviceRules returns the path of the rules that the service would read, given a settings file or "".
func serviceRules(settingsFile string) (string, error) {
	service, err := serviceSettings(settingsFile, true)
	return service.Rules.Path, err
}

// loadRules loads the rules at paths, and prints their warnings.
func loadRules(warnings io.Writer, paths ...string) (*descriptors.Rules, error) {
	var sources []ruleyaml.Source
	for _, path := range paths {
		listing, err := rulefiles.List(path)
		if errors.Is(err, fs.ErrNotExist) && path == server.DefaultRules {
			return nil, fmt.Errorf("there are no rules at %s; name a rule file or folder", path)
		}
		if err != nil {
			return nil, err
		}
		for _, skipped := range listing.Skipped {
			_, _ = fmt.Fprintf(warnings, "%s: skipped, because it is not named *.yaml or *.yml\n", skipped)
		}
		read, err := listing.Read()
		if err != nil {
			return nil, err
		}
		sources = append(sources, read...)
	}
	rules, err := ruleyaml.Load(sources...)
	if err == nil && len(rules.Warnings) > 0 {
		_, _ = fmt.Fprintln(warnings, rules.Warnings)
	}
	return rules, err
}
