// Package dropin lets Tollgate stand in for envoyproxy/ratelimit, by turning
// that service's variables into settings. table.go says which become which.
package dropin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/settings"
)

// Name is what that service's binary is called.
const Name = "ratelimit"

type (
	names  []string
	values map[string]string
)

// condition says when a line of the table applies.
type condition struct {
	needs values
	// yieldsTo is a setting that, given by the user, switches the line off.
	yieldsTo string
}

func on(variable string) values { return values{variable: "true"} }

// mapping makes one setting from some variables.
type mapping struct {
	setting string
	when    condition
	// convert gets the variables' values in order. It returns "" to leave the setting alone.
	convert func(from []string) (string, error)
	from    names
}

// gap is something that variables can ask for and Tollgate does not do.
type gap struct {
	variables names
	// harmless are the values that do not ask for it.
	harmless names
	when     condition
	advice   string
}

// environment is the variables as that service would see them.
type environment struct {
	// set are those that the user set, and all has the defaults too.
	set, all values
	// ours are the settings that the user gave in Tollgate's own terms.
	ours settings.Origins
}

// Apply gives each flag that origins lacks its value from environ, and notes
// that in origins. It returns a warning for each thing that it ignores.
func Apply(environ []string, flags *pflag.FlagSet, origins settings.Origins) (warnings []string, err error) {
	e, err := read(environ, origins)
	if err != nil {
		return nil, err
	}
	var faults []error
	for _, g := range obstacles {
		if asking := e.asking(g); asking != "" {
			faults = append(faults, fmt.Errorf("%s: %s", asking, g.advice))
		}
	}
	for _, g := range ignored {
		if asking := e.asking(g); asking != "" {
			warnings = append(warnings, fmt.Sprintf("%s ignored: %s", asking, g.advice))
		}
	}
	for _, m := range mappings {
		if _, given := e.ours[m.setting]; !given && e.meets(m.when) {
			faults = append(faults, e.apply(m, flags, origins))
		}
	}
	return warnings, errors.Join(faults...)
}

func read(environ []string, ours settings.Origins) (*environment, error) {
	e := &environment{set: values{}, all: maps.Clone(defaults), ours: maps.Clone(ours)}
	var faults []error
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if fallback := defaults[name]; fallback == "true" || fallback == "false" {
			if value = strings.TrimSpace(value); value == "" {
				continue
			}
			state, err := strconv.ParseBool(value)
			if err != nil {
				faults = append(faults, fmt.Errorf("%s: %q is not true or false", name, value))
			}
			value = strconv.FormatBool(state)
		}
		e.set[name], e.all[name] = value, value
	}
	return e, errors.Join(faults...)
}

func (e *environment) meets(c condition) bool {
	for name, needed := range c.needs {
		if !strings.EqualFold(e.all[name], needed) {
			return false
		}
	}
	_, given := e.ours[c.yieldsTo]
	return !given
}

// asking lists the variables that ask for what a gap lacks.
func (e *environment) asking(g gap) string {
	if !e.meets(g.when) {
		return ""
	}
	return strings.Join(slices.DeleteFunc(slices.Clone(g.variables), func(name string) bool {
		value := e.all[name]
		return value == "" && defaults[name] == "" ||
			slices.ContainsFunc(g.harmless, func(harmless string) bool { return strings.EqualFold(value, harmless) })
	}), ", ")
}

func (e *environment) apply(m mapping, flags *pflag.FlagSet, origins settings.Origins) error {
	var from, blamed []string
	for _, name := range m.from {
		if from = append(from, e.all[name]); e.set[name] != "" {
			blamed = append(blamed, name)
		}
	}
	if blamed == nil {
		blamed = m.from
	}
	value, err := m.convert(from)
	if value == "" && err == nil {
		return nil
	}
	origins[m.setting] = strings.Join(blamed, ", ")
	if err == nil {
		err = flags.Lookup(m.setting).Value.Set(value)
	}
	if err != nil {
		return origins.Blame(m.setting, err)
	}
	return nil
}
