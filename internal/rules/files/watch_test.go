package files_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tollgate-rls/tollgate/internal/rules/active"
	"github.com/tollgate-rls/tollgate/internal/rules/files"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// folder is a watched folder of real files, on synctest's clock.
type folder struct {
	t      *testing.T
	path   string
	rules  *active.Holder
	hangUp chan os.Signal
}

func (f *folder) at(name string) string { return filepath.Join(f.path, name) }

func (f *folder) write(name, text string) {
	rig.Must(f.t, os.MkdirAll(filepath.Dir(f.at(name)), 0o700))
	rig.Must(f.t, os.WriteFile(f.at(name), []byte(text), 0o600))
}

// mount does what the kubelet does for a new version of a ConfigMap.
func (f *folder) mount(version, text string) {
	f.write("..v"+version+"/rules.yaml", text)
	rig.Must(f.t, os.Symlink("..v"+version, f.at("..data_tmp")))
	rig.Must(f.t, os.Rename(f.at("..data_tmp"), f.at("..data")))
}

// expect checks, after the two seconds promised, the domains in force and the latest error.
func (f *folder) expect(domains, failure string) {
	f.t.Helper()
	time.Sleep(2 * time.Second)
	got, err := strings.Join(f.rules.Rules().DomainNames(), " "), f.rules.Status().Err
	if got != domains || (err == nil) != (failure == "") || !strings.Contains(fmt.Sprint(err), failure) {
		f.t.Fatalf("the domains are %q with the error %v; want %q and %q", got, err, domains, failure)
	}
}

func watch(t *testing.T, prepare, test func(*folder)) {
	synctest.Test(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		f := &folder{t: t, path: t.TempDir(), rules: active.New(log), hangUp: make(chan os.Signal)}
		prepare(f)
		watcher := files.NewWatcher(files.At(f.path), f.rules, log)
		rig.Must(t, watcher.Load())
		go watcher.Run(t.Context(), f.hangUp)
		test(f)
	})
}

func oneFile(f *folder) { f.write("a.yaml", "domain: one") }

func TestEveryWayOfSavingReloads(t *testing.T) {
	watch(t, oneFile, func(f *folder) {
		f.write("a.yaml", "domain: two")
		f.expect("two", "")
		f.write(".a.yaml.swp", "domain: three")
		rig.Must(t, os.Rename(f.at(".a.yaml.swp"), f.at("a.yaml")))
		f.expect("three", "")
		f.write("team/B.YML", "domain: more")
		f.write("README.md", "not rules")
		f.expect("more three", "")
		rig.Must(t, os.RemoveAll(f.at("team")))
		f.expect("three", "")
		if loads := f.rules.Status().Loads; loads != 5 {
			t.Errorf("four changes made %d loads in all", loads)
		}
	})
}

func TestAConfigMapReloads(t *testing.T) {
	watch(t, func(f *folder) {
		f.mount("1", "{domain: one, descriptors: [{key: a}]}")
		rig.Must(t, os.Symlink("..data/rules.yaml", f.at("rules.yaml")))
	}, func(f *folder) {
		f.mount("2", "{domain: two, descriptors: [{key: a}]}")
		f.expect("two", "")
	})
}

func TestAHangUpReloadsAtOnce(t *testing.T) {
	watch(t, oneFile, func(f *folder) {
		f.write("a.yaml", "domain: two")
		f.hangUp <- syscall.SIGHUP
		synctest.Wait()
		if f.rules.Rules().Domain("two") == nil {
			t.Error("the new rules are not in force")
		}
	})
}

func TestAFileIsNotLoadedWhileItIsBeingWritten(t *testing.T) {
	watch(t, oneFile, func(f *folder) {
		text := []byte("domain: two\ndescriptors:\n")
		for i := range 10 {
			text = fmt.Appendf(text, "- key: k%d\n", i)
			f.write("a.yaml", string(text))
			time.Sleep(700 * time.Millisecond)
			if f.rules.Rules().Domain("one") == nil {
				t.Fatalf("a file of %d rules out of 10 was loaded", i+1)
			}
		}
		f.expect("two", "")
	})
}

func TestAFileCutShortLiftsNoLimit(t *testing.T) {
	watch(t, func(f *folder) { f.write("a.yaml", "domain: one\ndescriptors:\n- key: a\n") }, func(f *folder) {
		for _, text := range []string{"domain: one\n", "domain: one\ndescriptors:\n"} {
			f.write("a.yaml", text)
			f.expect("one", "has no descriptors left")
		}
		f.write("a.yaml", "domain: one\ndescriptors: []\n")
		f.expect("one", "")
	})
}

func TestBadRulesNeverReplaceGoodOnes(t *testing.T) {
	watch(t, oneFile, func(f *folder) {
		f.write("a.yaml", "domain: two\ndescriptors: [")
		f.expect("one", "not valid YAML")
		f.write("a.yaml", "")
		f.expect("one", "is empty")
		f.write("a.yaml", "domain: two")
		rig.Must(t, os.Symlink("nowhere", f.at("b.yaml")))
		f.expect("one", "b.yaml: no such file")
		rig.Must(t, os.RemoveAll(f.path))
		f.expect("one", "no such file")
		f.write("notes.txt", "")
		f.expect("one", "holds no *.yaml or *.yml file")
		rig.Must(t, os.Symlink(".", f.at("loop")))
		f.expect("one", "is a link in a loop?")
		rig.Must(t, os.Remove(f.at("loop")))
		f.write("a.yaml", "domain: two")
		f.expect("two", "")
		if failures := f.rules.Status().Failures; failures != 6 {
			t.Errorf("six faults were counted as %d", failures)
		}
	})
}

func TestFilesAreListedInOneOrder(t *testing.T) {
	f := &folder{t: t, path: t.TempDir()}
	for _, name := range []string{"b.yaml", "c/a.yaml", "a.yml", "a.yaml.bak"} {
		f.write(name, "")
	}
	listing, err := files.List(f.path)
	if err != nil || !slices.Equal(listing.Files, []string{f.at("a.yml"), f.at("b.yaml"), f.at("c/a.yaml")}) || len(listing.Skipped) != 1 {
		t.Errorf("got %v, %v", listing, err)
	}
}
