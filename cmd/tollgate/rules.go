package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/rulefiles"
)

const defaultRules = "config/rules"

// ruleSource is where a replica gets its rules.
type ruleSource struct {
	path string
}

func (s *ruleSource) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.path, "rules", defaultRules, "`path` of a rule file, or of a folder of *.yaml and *.yml")
}

func (s *ruleSource) start(ctx context.Context, r *replica) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	watcher := rulefiles.NewWatcher(s.path, r.book, r.log)
	if err := watcher.Load(); err != nil {
		return withRulesAdvice(s.path, err)
	}
	r.background.Go(func() { watcher.Run(ctx, hangUps) })
	return nil
}

// withRulesAdvice tells someone with no rules yet how to give some.
func withRulesAdvice(path string, err error) error {
	if _, statErr := os.Stat(path); !errors.Is(statErr, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf(`there are no rules at %s

Name a rule file or folder with --rules PATH or TOLLGATE_RULES. A first file:

  domain: api
  descriptors:
    - key: remote_address
      rate_limit: {capacity: 20, refill_rate: 1}`, path)
}
