package accounts

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/lastuse"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Upload is the parts of a backup, checked, until they are restored. Call [Upload.Close] when done.
type Upload struct {
	db      *database.DB
	records *database.Staging[live.Records]
	uses    *database.Staging[BackupPart]
	events  *database.Staging[[]audit.Event]

	check backupCheck
	// count is that of the records and the audit entries.
	count int
	// tierLimits has the limits of the backup's tiers, by domain.
	tierLimits map[string][]*descriptors.Limit
}

// NewUpload returns an empty upload.
func (b Backups) NewUpload() (*Upload, error) {
	if err := b.needDatabase(); err != nil {
		return nil, err
	}
	db := b.options.Database
	return &Upload{
		db: db, tierLimits: map[string][]*descriptors.Limit{},
		records: database.NewStaging[live.Records](db), uses: database.NewStaging[BackupPart](db), events: database.NewStaging[[]audit.Event](db),
	}, nil
}

// Add takes the next part. It refuses one that Tollgate would not have written: a backup is text, so it may have been edited.
func (u *Upload) Add(ctx context.Context, part *BackupPart) (err error) {
	if err := u.check.add(part); err != nil {
		return err
	}
	u.count += part.Count()
	u.tierLimits[part.Domain] = append(u.tierLimits[part.Domain], limitsOfRecords(part.Tiers)...)
	if part.Records.Count() > 0 {
		err = u.records.Add(ctx, &part.Records)
	}
	if err == nil && len(part.KeyUses) > 0 {
		err = u.uses.Add(ctx, &BackupPart{Records: live.Records{Domain: part.Domain}, KeyUses: part.KeyUses})
	}
	if err == nil && len(part.Events) > 0 {
		err = u.events.Add(ctx, &part.Events)
	}
	if err != nil {
		return apierror.NotMade(u.db.String(), err)
	}
	return nil
}

// Close deletes the parts.
func (u *Upload) Close(ctx context.Context) {
	u.records.Close(ctx)
	u.uses.Close(ctx)
	u.events.Close(ctx)
}

// backupCheck checks the parts of a backup, one after another.
type backupCheck struct {
	// counts has how many have come of each kind.
	counts map[string]int
	// ids has a hash of each one's kind, domain and id.
	ids []uint64
}

var errInvalidDomain = apierror.New(apierror.Invalid, "body", "a domain of the backup is invalid, so nothing was restored")

func (c *backupCheck) add(part *BackupPart) error {
	if part.Domain != database.Storable(part.Domain) {
		return errInvalidDomain
	}
	for kind := range live.Kinds() {
		if err := registeredKinds[kind].check(c, &part.Records); err != nil {
			return err
		}
	}
	checkUse := func(u lastuse.Use) (string, bool) { return u.KeyID, u.Valid() }
	if err := checkEach(c, "use of a key", part.Domain, part.KeyUses, checkUse); err != nil {
		return err
	}
	return checkEach(c, "event", "", part.Events, func(e audit.Event) (string, bool) { return e.ID, audit.IsID(e.ID) })
}

// checkEach refuses the first of a part's records that is not valid, or whose id came before in that part.
func checkEach[R any, ID comparable](c *backupCheck, kind, domain string, records []R, check func(R) (id ID, valid bool)) error {
	type fullID struct {
		kind, domain string
		id           ID
	}
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	seen := make(map[ID]bool, len(records))
	for _, record := range records {
		c.counts[kind]++
		id, valid := check(record)
		if !valid || seen[id] {
			return apierror.New(apierror.Invalid, "body", fmt.Sprintf("%s %d of the backup is invalid or repeated, so nothing was restored", kind, c.counts[kind]))
		}
		seen[id] = true
		c.ids = append(c.ids, maphash.Comparable(digestSeed, fullID{kind, domain, id}))
	}
	return nil
}

// finish refuses a backup in which two parts have the same record.
func (c *backupCheck) finish() error {
	ids := c.ids
	c.ids = nil
	slices.Sort(ids)
	if len(slices.Compact(ids)) < len(ids) {
		return apierror.New(apierror.Invalid, "body", "two lines of the backup have the same record, so nothing was restored")
	}
	return nil
}
