// Package docs_test holds the README and docs/ to what the program does.
package docs_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// eachPage runs check on the path and the text of every page.
func eachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	paths, err := filepath.Glob(rig.Root("docs", "*.md"))
	rig.Must(t, err)
	for _, path := range append(paths, rig.Root("README.md"), rig.Root("CHANGELOG.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			check(t, path, rig.Read(t, path))
		})
	}
}

func TestEveryExampleParses(t *testing.T) {
	eachPage(t, func(t *testing.T, _, page string) {
		for _, b := range rig.Blocks(page) {
			var err error
			switch b.Language {
			case "yaml":
				err = checkYAML(b.Text)
			case "json":
				err = json.Unmarshal([]byte(b.Text), new(json.RawMessage))
			case "sh":
				err = checkShell(t, b.Text)
			case "console", "csv", "redis", "promql": // other tests run these
			case "text", "http", "mermaid":
			default:
				err = errors.New("no test knows its language")
			}
			if err != nil {
				t.Errorf("%v, in:\n%s", err, b.Text)
			}
		}
	})
}

func checkYAML(text string) error {
	if regexp.MustCompile(`(?m)^domain:`).MatchString(text) {
		rules, err := ruleyaml.Load(ruleyaml.Source{Name: "example", Text: []byte(text)})
		if err == nil && len(rules.Warnings) > 0 {
			return rules.Warnings
		}
		return err
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		if err := decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var makeTarget = regexp.MustCompile(`\bmake ([\w-]+)`)

func checkShell(t *testing.T, text string) error {
	if output, err := exec.Command("bash", "-n", "-c", text).CombinedOutput(); err != nil {
		return errors.New(string(output))
	}
	for _, target := range makeTarget.FindAllStringSubmatch(text, -1) {
		if !strings.Contains(rig.Read(t, rig.Root("Makefile")), "\n"+target[1]+":") {
			return errors.New("the Makefile has no " + target[1])
		}
	}
	return nil
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func prose(page string) string {
	for _, b := range rig.Blocks(page) {
		page = strings.Replace(page, b.Text+"```", "", 1)
	}
	return page
}

func anchors(page string) (all []string) {
	for _, title := range heading.FindAllStringSubmatch(prose(page), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	readme := rig.Read(t, rig.Root("README.md"))
	eachPage(t, func(t *testing.T, path, page string) {
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(readme, name+")") {
			t.Error("the README does not link to this page")
		}
		for _, found := range link.FindAllStringSubmatch(prose(page), -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if anchor != "" && !slices.Contains(anchors(rig.Read(t, target)), anchor) {
				t.Errorf("%s has no heading for #%s", found[1], anchor)
			}
		}
	})
}
