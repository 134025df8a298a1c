package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// readFile returns the values in a settings file as they are spelt, in the form
// that viper takes, and adds their positions to origins. Viper's own reader would
// lose the positions, and would read a token such as 007 as the number 7.
func readFile(path string, flags *pflag.FlagSet, origins Origins) (map[string]any, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings file: %w", err)
	}
	root, err := onlyDocument(path, text)
	if root == nil {
		return nil, err
	}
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
			faults = append(faults, fmt.Errorf("%s: unknown setting %q%s", at, key.Value, suggest.Hint(name, FlagNames(flags))))
		case origins[name] != "":
			faults = append(faults, fmt.Errorf("%s: %s is set twice; the first is at %s", at, name, origins[name]))
		case value.Kind != yaml.ScalarNode:
			faults = append(faults, fmt.Errorf("%s: %s must be a single value; put it in quotes if it has brackets", at, name))
		case value.ShortTag() != "!!null":
			values[name] = value.Value
			origins[name] = at + ": " + name
		}
	}
	return values, errors.Join(faults...)
}

// onlyDocument returns the root of a file's one document that is not empty, or nil if
// it has none. A second is an error, because its settings would be lost in silence.
func onlyDocument(path string, text []byte) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(path, err)
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("%s:%d: a settings file is one YAML document; remove the --- above this line", path, document.Content[0].Line)
		default:
			root = document.Content[0]
		}
	}
}

// syntaxError describes a file that is not YAML. An unquoted value that starts
// with * is an unknown alias to the library, whose message would quote it. It
// may be a password, so that message is replaced.
func syntaxError(path string, err error) error {
	loadErr, isLoadError := errors.AsType[*yaml.LoadError](err)
	if isLoadError && loadErr.Stage == yaml.ComposerStage {
		return fmt.Errorf("%s:%d: put a value that starts with * in quotes", path, loadErr.Mark.Line)
	}
	return fmt.Errorf("%s: %w", path, err)
}
