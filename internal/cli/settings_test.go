package cli

import (
	"regexp"
	"testing"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/platform/settings"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestTheDocsHaveEverySettingAndItsDefault(t *testing.T) {
	page := rig.Read(t, rig.Root("docs", "settings.md"))
	documented := map[string]string{settings.FileFlag: ""}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)` \\| (?:`(.+?)` )?\\|").FindAllStringSubmatch(page, -1) {
		documented[row[1]] = row[2]
	}
	flags := newServeCommand().Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		if initial, found := documented[flag.Name]; !found || initial != flag.DefValue {
			t.Errorf("docs/settings.md needs a row for %s with the default %q", flag.Name, flag.DefValue)
		}
		delete(documented, flag.Name)
	})
	if len(documented) > 0 {
		t.Errorf("docs/settings.md has settings that do not exist: %v", documented)
	}

	rig.Must(t, flags.Set(settings.FileFlag, rig.Write(t, "settings.yaml", rig.Blocks(page)[0].Text)))
	if origins, err := settings.Resolve(flags); err != nil || origins["log-format"] == "" {
		t.Errorf("the example gives %v, %v", origins, err)
	}
}
