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
	"go.yaml.in/yaml/v4"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

const (
	envPrefix = "TOLLGATE"
	// FileFlag names the settings file.
	FileFlag = "config"
)

// Origins says, for each setting that was given, where.
type Origins map[string]string

// Blame returns err as a fault of the named setting.
func (o Origins) Blame(name string, err error) error {
	if origin, given := o[name]; given {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return fmt.Errorf("--%s: %w", name, err)
}

// Without returns an error if any setting with a prefix was given, since those
// do nothing without the one that is missing.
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

// DefaultVariable returns the variable by which an image moves a flag's default.
// The flag's own variable would beat the user's settings file.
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
		lines, err := readFile(path, flags, origins)
		faults = append(faults, err, v.MergeConfigMap(lines))
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		switch {
		case flag.Changed:
			origins[flag.Name] = "--" + flag.Name
			return
		case os.Getenv(Variable(flag.Name)) != "":
			origins[flag.Name] = Variable(flag.Name)
		case !v.IsSet(flag.Name):
			faults = append(faults, moveDefault(flag))
			return
		}
		if err := flag.Value.Set(strings.TrimSpace(v.GetString(flag.Name))); err != nil {
			faults = append(faults, origins.Blame(flag.Name, err))
		}
	})
	return origins, errors.Join(faults...)
}

func moveDefault(flag *pflag.Flag) error {
	variable := DefaultVariable(flag.Name)
	if text := os.Getenv(variable); text != "" {
		if err := flag.Value.Set(text); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}

// readFile returns the file's values as they are spelt. Viper's own reader
// would lose their lines, and make 7 of a token such as 007.
func readFile(path string, flags *pflag.FlagSet, origins Origins) (map[string]any, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings file: %w", err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok && syntax.Stage == yaml.ComposerStage {
			// The library would quote it, and it may be a password.
			return nil, fmt.Errorf("%s:%d: put a value that starts with * in quotes", path, syntax.Mark.Line)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(document.Content) == 0 {
		return nil, nil
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`%s:%d: a settings file has lines such as "log-level: debug"`, path, root.Line)
	}

	values := map[string]any{}
	var faults []error
	for i := 0; i < len(root.Content); i += 2 {
		key, value := root.Content[i], root.Content[i+1]
		name := strings.ToLower(strings.ReplaceAll(key.Value, "_", "-"))
		at := fmt.Sprintf("%s:%d:%d", path, key.Line, key.Column)
		switch {
		case flags.Lookup(name) == nil || name == FileFlag:
			faults = append(faults, fmt.Errorf("%s: unknown setting %q%s", at, key.Value, suggest.Hint(name, names(flags))))
		case origins[name] != "":
			faults = append(faults, fmt.Errorf("%s: %s is set twice; the first is at %s", at, name, origins[name]))
		case value.Kind != yaml.ScalarNode:
			faults = append(faults, fmt.Errorf("%s: %s must be a single value; put it in quotes if it has brackets", at, name))
		case value.ShortTag() != "!!null":
			values[name], origins[name] = value.Value, at+": "+name
		}
	}
	return values, errors.Join(faults...)
}

func names(flags *pflag.FlagSet) (all []string) {
	flags.VisitAll(func(flag *pflag.Flag) { all = append(all, flag.Name) })
	return all
}

// Misspelt returns a warning for each variable that is nearly one of the flags'.
// Others pass: Kubernetes sets several that begin alike for a Service named tollgate.
func Misspelt(flags *pflag.FlagSet) (warnings []string) {
	for _, pair := range os.Environ() {
		variable, _, _ := strings.Cut(pair, "=")
		name, ours := strings.CutPrefix(variable, envPrefix+"_")
		name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		if closest := suggest.Closest(name, names(flags)); ours && closest != "" &&
			variable != Variable(closest) && variable != DefaultVariable(closest) {
			warnings = append(warnings, fmt.Sprintf("%s is no setting; did you mean %s?", variable, Variable(closest)))
		}
	}
	return warnings
}
