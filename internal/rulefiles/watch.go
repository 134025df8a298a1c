package rulefiles

import (
	"cmp"
	"context"
	"hash/maphash"
	"log/slog"
	"os"
	"time"

	"github.com/tollgate-rls/tollgate/internal/rulebook"
)

const (
	pollInterval = 200 * time.Millisecond
	// settlePolls is how many times files must be found unchanged before they
	// load, so that half a file is not taken for a shorter one.
	settlePolls = 4
)

// Watcher loads the rules at a path into a book, again whenever they change.
//
// It polls their content. File events would need a case for each way of saving
// and mounting a file, and would still miss some.
type Watcher struct {
	path string
	book *rulebook.Book
	log  *slog.Logger
	seed maphash.Seed

	tried, seen uint64 // fingerprints
	unchanged   int
}

// NewWatcher returns a watcher that has not loaded anything yet.
func NewWatcher(path string, book *rulebook.Book, log *slog.Logger) *Watcher {
	return &Watcher{path: path, book: book, log: log, seed: maphash.MakeSeed()}
}

// Load loads what is at the path now, without waiting for it to settle.
func (w *Watcher) Load() error {
	return w.load(w.fingerprint(), func() bool { return true })
}

// load reads the files, and puts them in force if they are still wanted.
func (w *Watcher) load(fingerprint uint64, wanted func() bool) error {
	listing, err := List(w.path)
	sources, readErr := listing.Read()
	if !wanted() {
		return nil
	}
	w.tried = fingerprint
	if err = cmp.Or(err, readErr); err != nil {
		w.book.Fail(err)
		return err
	}
	if len(listing.Skipped) > 0 {
		w.log.Warn("files that are not named *.yaml or *.yml are not read as rules", "files", listing.Skipped)
	}
	return w.book.Load(sources, w.book.Rules().CheckCut)
}

// Run follows changes until ctx ends. A signal on now loads without waiting.
func (w *Watcher) Run(ctx context.Context, now <-chan os.Signal) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-now:
			_ = w.Load() // the book logs and counts a failure
		case <-ticker.C:
			w.poll()
		}
	}
}

func (w *Watcher) poll() {
	if fingerprint := w.fingerprint(); fingerprint != w.seen {
		w.seen, w.unchanged = fingerprint, 0
	} else if w.unchanged++; w.unchanged >= settlePolls && fingerprint != w.tried {
		_ = w.load(fingerprint, func() bool { return w.fingerprint() == fingerprint })
	}
}

// fingerprint hashes the files' names and content, or what stands in the way.
func (w *Watcher) fingerprint() uint64 {
	var hash maphash.Hash
	hash.SetSeed(w.seed)
	listing, err := List(w.path)
	for _, path := range listing.Files {
		_, _ = hash.WriteString("\x00" + path + "\x00")
		err = cmp.Or(err, copyFile(&hash, path))
	}
	if err != nil {
		_, _ = hash.WriteString(err.Error())
	}
	return hash.Sum64()
}
