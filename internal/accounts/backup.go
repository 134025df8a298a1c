package accounts

import (
	"context"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/lastuse"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// Backups is the operations that read all records out, and that add such a backup to the database.
type Backups struct {
	*backend
	// exporting has an item while an export runs.
	exporting chan struct{}
}

// Export reads the whole database as it is at one moment. It passes on the
// records and then the audit trail, in parts that the callee must not keep. At last
// it calls readMore, unless that is nil, to read other tables as they are at that moment.
func (b Backups) Export(ctx context.Context, eachPart func(*BackupPart) error, readMore func(*database.Session) error) error {
	if err := b.needDatabase(); err != nil {
		return err
	}
	// An export keeps a connection for as long as its reader takes, and the feed needs the others.
	select {
	case b.exporting <- struct{}{}:
		defer func() { <-b.exporting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	db := b.options.Database
	err := db.Read(ctx, func(s *database.Session) error {
		err := live.ReadAll(ctx, s, func(records *live.Records) error { return eachPart(&BackupPart{Records: *records}) })
		if err != nil {
			return err
		}
		err = lastuse.ReadAll(ctx, s, func(domain string, uses []lastuse.Use) error {
			return eachPart(&BackupPart{Records: live.Records{Domain: domain}, KeyUses: uses})
		})
		if err != nil {
			return err
		}
		err = audit.ReadAll(ctx, s, func(events []audit.Event) error { return eachPart(&BackupPart{Events: events}) })
		if err != nil || readMore == nil {
			return err
		}
		return readMore(s)
	})
	if err != nil {
		return apierror.ReadFailed(db, err)
	}
	return nil
}

// BackupPart is some of what a backup holds. Its JSON is part of the format of a backup.
type BackupPart struct {
	live.Records
	// KeyUses are of the domain of the records.
	KeyUses []lastuse.Use `json:"key_uses,omitempty"`
	Events  []audit.Event `json:"events,omitempty"`
}

// Count returns how many records and audit entries there are.
func (p *BackupPart) Count() int { return p.Records.Count() + len(p.Events) }

// Snapshot is the content of a journal.
type Snapshot struct {
	// Domains has one item for each domain.
	Domains []*live.Records
	Events  []audit.Event
}

// Add appends a copy of a part.
func (s *Snapshot) Add(part *BackupPart) {
	s.Events = append(s.Events, part.Events...)
	if part.Records.Count() == 0 {
		return
	}
	at := slices.IndexFunc(s.Domains, func(r *live.Records) bool { return r.Domain == part.Domain })
	if at < 0 {
		at = len(s.Domains)
		s.Domains = append(s.Domains, &live.Records{Domain: part.Domain})
	}
	s.Domains[at].Append(&part.Records)
}

// Count returns how many records and audit entries there are.
func (s *Snapshot) Count() int {
	count := len(s.Events)
	for _, records := range s.Domains {
		count += records.Count()
	}
	return count
}
