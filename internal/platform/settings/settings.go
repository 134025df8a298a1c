// Package settings fills a command's flags from the environment and a settings
// file, and remembers where each value came from, for the sake of errors.
package settings

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

const (
	envPrefix = "TOLLGATE"
	// FileFlag is the flag that names the settings file.
	FileFlag = "config"
)

// Origins has, for each setting that the user gave, where it was given: a flag,
// a variable, or a position in the settings file.
type Origins map[string]string

// Blame returns err, prefixed with where the named setting was given, or else with its flag.
func (o Origins) Blame(name string, err error) error {
	if origin, given := o[name]; given {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return fmt.Errorf("--%s: %w", name, err)
}

// Without checks settings that do nothing without another, which is missing. It
// returns an error if any other setting whose name starts with prefix was given.
func (o Origins) Without(missing, prefix string) error {
	for name := range o {
		if strings.HasPrefix(name, prefix) && name != missing {
			return o.Blame(name, fmt.Errorf("it needs --%s too", missing))
		}
	}
	return nil
}

// Variable returns the environment variable for a flag.
func Variable(name string) string {
	return envPrefix + "_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// DefaultVariable returns the variable by which a container image changes a flag's
// default. An image cannot use [Variable], which would override the user's settings file.
func DefaultVariable(name string) string { return Variable("default-" + name) }

// Resolve gives each flag that is not on the command line the value of its
// variable, or else of its line in the settings file, or else of its [DefaultVariable].
func Resolve(flags *pflag.FlagSet) (Origins, error) {
	v := viper.New()
	v.SetEnvPrefix(envPrefix)
	v.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	v.AutomaticEnv()
	if err := v.BindPFlags(flags); err != nil {
		return nil, err
	}

	origins := Origins{}
	var faults []error
	if path := v.GetString(FileFlag); path != "" {
		fromFile, err := readFile(path, flags, origins)
		faults = append(faults, err)
		faults = append(faults, v.MergeConfigMap(fromFile))
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		switch {
		case flag.Changed:
			origins[flag.Name] = "--" + flag.Name
			return
		case os.Getenv(Variable(flag.Name)) != "":
			origins[flag.Name] = Variable(flag.Name)
		case !v.IsSet(flag.Name):
			faults = append(faults, applyDefaultVariable(flag))
			return
		}
		if err := flag.Value.Set(strings.TrimSpace(v.GetString(flag.Name))); err != nil {
			faults = append(faults, origins.Blame(flag.Name, err))
		}
	})
	return origins, errors.Join(faults...)
}

// applyDefaultVariable sets a flag from its [DefaultVariable], if that is set.
func applyDefaultVariable(flag *pflag.Flag) error {
	variable := DefaultVariable(flag.Name)
	text := os.Getenv(variable)
	if text == "" {
		return nil
	}
	if err := flag.Value.Set(text); err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	return nil
}

// FlagNames returns the names of all flags.
func FlagNames(flags *pflag.FlagSet) (all []string) {
	flags.VisitAll(func(flag *pflag.Flag) { all = append(all, flag.Name) })
	return all
}

// Misspelt returns a warning for each variable whose name is nearly that of a
// flag's. Other unknown TOLLGATE_ variables get none, because Kubernetes sets
// several for a Service named tollgate.
func Misspelt(flags *pflag.FlagSet) (warnings []string) {
	for _, pair := range os.Environ() {
		variable, _, _ := strings.Cut(pair, "=")
		name, hasPrefix := strings.CutPrefix(variable, envPrefix+"_")
		if !hasPrefix {
			continue
		}
		name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		closest := suggest.Closest(name, FlagNames(flags))
		isExact := variable == Variable(closest) || variable == DefaultVariable(closest)
		if closest != "" && !isExact {
			warnings = append(warnings, fmt.Sprintf("%s is no setting; did you mean %s?", variable, Variable(closest)))
		}
	}
	return warnings
}
