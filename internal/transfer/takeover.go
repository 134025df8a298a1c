package transfer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"

	"github.com/tollgate-rls/tollgate/internal/accounts"
)

var errJournalMoved = errors.New("the journal changed while it was read")

// Takeover moves the accounts of a journal into the database.
//
// It seals the journal first, which names the database and makes the replicas of
// format 1 refuse changes. Then it imports the journal in one transaction, which
// records the seal. If the replica dies between the two, the next one imports it.
//
// If Redis is emptied while replicas of format 1 still run, they write a new
// journal from memory. That one is sealed and imported too, and adds only what is newer.
type Takeover struct {
	Journal Journal
	// Registry is nil if the replica has no database.
	Registry   *accounts.Registry
	DatabaseID string
	// NoDatabase tells an operator how to give the replica one.
	NoDatabase string
	Log        *slog.Logger

	// settledHead is the last head that was dealt with, and outcome what came of it.
	settledHead string
	outcome     error
}

// Check imports the journal if there is one to import. It fails with an
// [Obstacle] if the replica would otherwise serve without accounts that exist.
func (t *Takeover) Check(ctx context.Context) error {
	text, err := t.Journal.readHead(ctx)
	if err != nil {
		return err
	}
	h, err := parseHead(t.Journal, text)
	switch {
	case err != nil:
		return err
	case !h.exists && t.Registry != nil && !t.Registry.Empty():
		// A journal begun from now on would be unrelated to the database, and never be imported.
		_ = t.Journal.reserve(ctx) // the next check tries again
		return nil
	case !h.exists:
		return nil
	case text == t.settledHead:
		return t.outcome
	}
	err = t.settle(ctx, text, h)
	if _, isObstacle := errors.AsType[Obstacle](err); err == nil || isObstacle {
		t.settledHead, t.outcome = text, err
	}
	return err
}

func (t *Takeover) settle(ctx context.Context, text string, h head) error {
	switch {
	case t.Registry == nil && h.seal != "":
		return Obstacle(fmt.Sprintf("the accounts in %s have moved to a database, and this replica has none: %s", t.Journal, t.NoDatabase))
	case t.Registry == nil:
		return Obstacle(fmt.Sprintf("%s holds the accounts of an earlier release, which now need a database: %s. They are imported at the next start. To drop them instead, %s",
			t.Journal, t.NoDatabase, t.Journal.howToRemove()))
	case h.seal == "":
		return t.sealAndImport(ctx, text, h)
	}
	return t.importSealed(ctx, h, nil)
}

// sealAndImport leaves a journal unsealed if it is damaged or is another deployment's.
func (t *Takeover) sealAndImport(ctx context.Context, text string, h head) error {
	snapshot, readErr := readJournal(ctx, t.Journal, h.entries)
	related := false
	if readErr == nil {
		related, readErr = t.Registry.Related(ctx, snapshot)
	}
	if readErr != nil || !related {
		// An old replica may have rewritten the journal meanwhile, or a new one imported it.
		if again, err := t.Journal.readHead(ctx); err != nil || again != text {
			return errJournalMoved
		}
	}
	if readErr != nil {
		return readErr
	}
	if !related {
		return Obstacle(fmt.Sprintf("%s holds accounts of an earlier release, and the database already has others, so they are not imported. "+
			"Use an empty database; or export them with the earlier release, %s, and restore the export", t.Journal, t.Journal.howToRemove()))
	}

	if err := t.Journal.seal(ctx, fmt.Sprintf(sealMark, t.DatabaseID, rand.Text())); err != nil {
		return err
	}
	sealedText, err := t.Journal.readHead(ctx)
	if err != nil {
		return err
	}
	sealed, err := parseHead(t.Journal, sealedText)
	switch {
	case err != nil:
		return err
	case sealed.seal == "":
		return errJournalMoved
	case sealedText != fmt.Sprintf(sealMark, sealed.databaseID, sealed.seal)+text:
		snapshot = nil // a change came in before the seal
	}
	return t.importSealed(ctx, sealed, snapshot)
}

// importSealed reads the journal unless it is given its snapshot.
func (t *Takeover) importSealed(ctx context.Context, h head, snapshot *accounts.Snapshot) error {
	if h.databaseID != t.DatabaseID {
		if !t.Registry.Empty() {
			return nil
		}
		return Obstacle(fmt.Sprintf("the accounts in %s have moved to another database than this one, which is empty. "+
			"Give that database's --database-url; or %s, and restore a backup", t.Journal, t.Journal.howToRemove()))
	}
	imported, err := t.Registry.Imported(ctx, h.seal)
	if err != nil {
		return err
	}
	if imported {
		return t.Registry.Sync(ctx) // another replica may have imported it just now
	}
	if snapshot == nil {
		snapshot, err = readJournal(ctx, t.Journal, h.entries)
		if err != nil {
			return err
		}
	}
	if err := t.Registry.ImportJournal(ctx, snapshot, h.seal); err != nil {
		return err
	}
	t.Log.Info("the accounts of an earlier release are now in the database", "from", t.Journal, "records", snapshot.Count())
	return nil
}
