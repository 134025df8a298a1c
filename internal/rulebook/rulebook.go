// Package rulebook holds the rules in force, whichever source they come from.
package rulebook

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Status is how loading has gone so far.
type Status struct {
	// LoadedAt is when the rules in force were loaded.
	LoadedAt time.Time
	// Err is why the latest attempt failed, or nil if it did not.
	Err             error
	Loads, Failures int
}

// Book holds the rules in force. Rules are swapped whole, and only for good ones.
type Book struct {
	// Vet, if set before the first Load, can refuse rules that are good in themselves.
	Vet func(*descriptors.Rules) error

	log    *slog.Logger
	rules  atomic.Pointer[descriptors.Rules]
	mu     sync.Mutex
	status Status
}

// New returns a book with no domains.
func New(log *slog.Logger) *Book {
	b := &Book{log: log}
	b.rules.Store(&descriptors.Rules{})
	return b
}

// Rules returns the rules in force.
func (b *Book) Rules() *descriptors.Rules { return b.rules.Load() }

// Status returns how loading has gone so far.
func (b *Book) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status
}

// Load puts sources in force, or returns why not. The source may add vets of its own.
func (b *Book) Load(sources []descriptors.Source, vets ...func(*descriptors.Rules) error) error {
	rules, err := descriptors.Load(sources...)
	for _, vet := range append(vets, b.Vet) {
		if err == nil && vet != nil {
			err = vet(rules)
		}
	}
	if err != nil {
		b.Fail(err)
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rules.Store(rules)
	b.status.LoadedAt, b.status.Err = time.Now(), nil
	b.status.Loads++
	b.logProblems(rules.Warnings)
	b.log.Info("rules loaded", "version", rules.Version, "domains", rules.DomainNames())
	return nil
}

// Fail records that a source could not deliver rules. The old ones stay.
func (b *Book) Fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Err = err
	b.status.Failures++
	if b.status.Loads == 0 {
		return // there is nothing to keep, and the source reports it
	}
	if problems, ok := errors.AsType[descriptors.Problems](err); ok {
		b.logProblems(problems)
		err = errors.New("see the problems above")
	}
	b.log.Error("new rules refused; the old ones stay in force", "version", b.Rules().Version, "cause", err)
}

func (b *Book) logProblems(problems descriptors.Problems) {
	const most = 20
	for _, problem := range problems[:min(len(problems), most)] {
		b.log.Warn("problem in the rules", "problem", problem.String())
	}
	if len(problems) > most {
		b.log.Warn("more problems in the rules; tollgate check lists them all", "count", len(problems)-most)
	}
}
