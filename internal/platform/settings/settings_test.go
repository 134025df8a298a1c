package settings_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/platform/settings"
	"github.com/tollgate-rls/tollgate/test/rig"
)

type values struct {
	addr, level, token string
	timeout            time.Duration
	keys               int
	shadow             bool
}

func newFlags(v *values) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String(settings.FileFlag, "", "")
	flags.StringVar(&v.token, "token", "", "")
	flags.Var(settings.Address(&v.addr, ":1"), "grpc-addr", "")
	flags.Var(settings.Choice(&v.level, "info", "debug"), "log-level", "")
	flags.Var(settings.Duration(&v.timeout, time.Second, time.Millisecond), "store-timeout", "")
	flags.Var(settings.Count(&v.keys, 1), "max-keys", "")
	settings.Switch(flags, &v.shadow, "shadow-mode", "")
	return flags
}

func resolve(t *testing.T, file string, args ...string) (v values, err error) {
	t.Chdir(t.TempDir())
	rig.Must(t, os.WriteFile("s.yaml", []byte(file), 0o600))
	flags := newFlags(&v)
	rig.Must(t, flags.Parse(append(args, "--config=s.yaml")))
	_, err = settings.Resolve(flags)
	return v, err
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Setenv("TOLLGATE_GRPC_ADDR", ":20")
	t.Setenv("TOLLGATE_STORE_TIMEOUT", "2s")
	got, err := resolve(t, "grpc-addr: :30\nstore-timeout: 3s\nlog-level: debug", "--grpc-addr=:10")
	if want := (values{addr: ":10", timeout: 2 * time.Second, level: "debug", keys: 1}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAMovedDefaultLosesToAllElse(t *testing.T) {
	t.Setenv("TOLLGATE_DEFAULT_GRPC_ADDR", ":40")
	t.Setenv("TOLLGATE_DEFAULT_MAX_KEYS", "40")
	if got, err := resolve(t, "max-keys: 30"); err != nil || got.addr != ":40" || got.keys != 30 {
		t.Errorf("got %+v, %v", got, err)
	}
	if warnings := settings.Misspelt(newFlags(&values{})); warnings != nil {
		t.Errorf("got %q", warnings)
	}
	t.Setenv("TOLLGATE_DEFAULT_MAX_KEYS", "many")
	if _, err := resolve(t, ""); err == nil || !strings.HasPrefix(err.Error(), "TOLLGATE_DEFAULT_MAX_KEYS: ") {
		t.Errorf("a wrong default gives %v", err)
	}
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	got, err := resolve(t, "\uFEFF---\r\nLog_Level: DEBUG\r\nmax-keys: \"1_000\"\r\nshadow-mode: Yes\r\ntoken: 007\r\ngrpc-addr:\r\n---\r\n")
	if want := (values{addr: ":1", timeout: time.Second, level: "debug", keys: 1000, shadow: true, token: "007"}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestErrorsSayWhereAndWhy(t *testing.T) {
	for file, want := range map[string]string{
		"\nlog-levl: info":              `s.yaml:2:1: unknown setting "log-levl"; did you mean "log-level"?`,
		"log-level: debg":               `s.yaml:1:1: log-level: unknown value "debg"; did you mean "debug"?`,
		"store-timeout: 5":              `s.yaml:1:1: store-timeout: "5" is not a time such as 500ms`,
		"max-keys: -1":                  `s.yaml:1:1: max-keys: "-1" is not a whole number above 0`,
		"grpc-addr: 8081":               `s.yaml:1:1: grpc-addr: "8081" is not a host and port`,
		"token: a\ntoken: b":            "s.yaml:2:1: token is set twice",
		"token: [a]":                    "s.yaml:1:1: token must be a single value",
		"token: *secret":                "s.yaml:1: put a value that starts with * in quotes",
		"token: a\n---\nmax-keys: 1":    "s.yaml:3: a settings file is one YAML document",
		"- a":                           "s.yaml:1: a settings file has lines such as",
		"max-keys: x\nshadow-mode: huh": "is not a whole number above 0\ns.yaml:2:1: shadow-mode",
	} {
		if _, err := resolve(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
	t.Setenv("TOLLGATE_MAX_KEYS", "many")
	if _, err := resolve(t, "max-keys: 5"); err == nil || !strings.HasPrefix(err.Error(), `TOLLGATE_MAX_KEYS: "many"`) {
		t.Errorf("a wrong variable gives %v", err)
	}
}

func TestOnlyNearMissesAreCalledMisspelt(t *testing.T) {
	t.Setenv("TOLLGATE_LOGLEVEL", "debug")
	t.Setenv("TOLLGATE_MAX_KEYS", "5")
	t.Setenv("TOLLGATE_SERVICE_HOST", "10.0.0.1")
	got := settings.Misspelt(newFlags(&values{}))
	if len(got) != 1 || got[0] != "TOLLGATE_LOGLEVEL is no setting; did you mean TOLLGATE_LOG_LEVEL?" {
		t.Errorf("got %q", got)
	}
}
