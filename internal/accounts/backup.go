package accounts

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// backupFormat is the format that backups are written in, and the newest that is
// read. Format 1 lacks an override's base and an account's former period end.
const backupFormat = 2

// backupLine is a line of a backup: first the format, then batches, and last
// the count of their records, without which the file was cut short.
type backupLine struct {
	Format int `json:"tollgate_backup,omitempty"`
	batch
	Records *int `json:"records,omitempty"`
}

// RestoreResult counts a backup's records, and those that changed something.
type RestoreResult struct {
	Records  int `json:"records"`
	Restored int `json:"restored"`
}

// Export writes a backup of everything but usage. Keys are in it as hashes.
func (r *Registry) Export(to io.Writer) error {
	if !r.Loaded() {
		return errNotLoaded
	}
	encoder, records := json.NewEncoder(to), 0
	if err := encoder.Encode(backupLine{Format: backupFormat}); err != nil {
		return err
	}
	for b := range r.state.snapshot() {
		if records += b.size(); b.size() == 0 {
			continue
		}
		b.Forget = 0
		if err := encoder.Encode(backupLine{batch: *b}); err != nil {
			return err
		}
	}
	return encoder.Encode(backupLine{Records: &records})
}

// Restore merges a backup in, whole or not at all. Changes made since the backup
// stay, unless overwrite is set. Additions and revocations stay either way.
func (r *Registry) Restore(ctx context.Context, from io.Reader, overwrite bool) (result RestoreResult, err error) {
	backup, err := readBackup(from)
	if err != nil {
		return result, err
	}
	err = r.commit(ctx, func(at stamp) ([]*batch, error) {
		result = RestoreResult{}
		var changes []*batch
		for _, b := range backup {
			result.Records += b.size()
			if wanted := r.wanted(b, at, overwrite); wanted.size() > 0 {
				changes, result.Restored = append(changes, wanted), result.Restored+wanted.size()
			}
		}
		if len(changes) == 0 {
			return nil, nil
		}
		return append(changes, &batch{Events: []Event{newEvent(at, "restore", "", "", nil, asJSON(result))}}), nil
	})
	return result, err
}

// wanted returns the records of b that would change something.
func (r *Registry) wanted(b *batch, at stamp, overwrite bool) *batch {
	d, out := r.state.domain(b.Domain), &batch{Domain: b.Domain}
	// wins restamps an older record that is to overwrite a different one.
	wins := func(own *stamp, current stamp, differs bool) bool {
		if *own <= current && overwrite && differs {
			*own = at
		}
		return *own > current
	}
	for _, t := range b.Tiers {
		old := d.tier(tierSlot{descriptors.TierID(t.Name), t.Override}).record
		otherBase := t.Base != "" && t.Base != old.Base
		restore := wins(&t.Stamp, old.Stamp, t.Override && (t.Limits != old.Limits || otherBase))
		if restore {
			out.Tiers = append(out.Tiers, t)
		}
	}
	for _, a := range b.Accounts {
		old := d.account(a.ID)
		differs := !a.sameSettings(old.contract)
		// An overwrite may move the billing day, as any other change may.
		if a.Stamp <= old.Stamp && a.Tier != "" && old.Tier != "" {
			a.FormerPeriodEnd = old.formerPeriodEndAfter(a.BillingDay, at.time())
		}
		restore := wins(&a.Stamp, old.Stamp, differs)
		if restore {
			out.Accounts = append(out.Accounts, a)
		}
	}
	for _, k := range b.Keys {
		old, _ := d.key(k.Digest)
		if wins(&k.Stamp, old.Stamp, k.Expires != old.Expires); k.beats(&old) {
			out.Keys = append(out.Keys, k)
		}
	}
	for _, c := range b.Ranges {
		old := d.ranges[c.CIDR]
		if wins(&c.Stamp, old.Stamp, c.public() != old.public()) && (c.Expires == 0 || c.Expires >= d.forgotten) {
			out.Ranges = append(out.Ranges, c)
		}
	}
	for _, e := range b.Events {
		if place, known := findEvent(r.state.events, e.ID); !known && (place > 0 || len(r.state.events) < MaxEvents) {
			out.Events = append(out.Events, e)
		}
	}
	return out
}

// readBackup returns one batch for each domain.
func readBackup(from io.Reader) ([]*batch, error) {
	decoder := json.NewDecoder(bufio.NewReader(from))
	decoder.DisallowUnknownFields()
	var batches []*batch
	byDomain, records := map[string]*batch{}, 0
	for number := 1; ; number++ {
		var line backupLine
		err := decoder.Decode(&line)
		switch {
		case line.Format > backupFormat:
			return nil, refuse(Invalid, "body", fmt.Sprintf("the backup has format %d, and this Tollgate reads format %d", line.Format, backupFormat))
		case number == 1 && line.Format == 0:
			return nil, errors.Join(refuse(Invalid, "body", "it is not a backup from tollgate accounts export"), err)
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return nil, refuse(Invalid, "body", "the backup is cut short, so nothing was restored")
		case err != nil:
			return nil, errors.Join(refuse(Invalid, "body", fmt.Sprintf("line %d of the backup is damaged", number)), err)
		case line.Records != nil && (*line.Records != records || decoder.More()):
			return nil, refuse(Invalid, "body", "the backup has lost or gained lines, so nothing was restored")
		case line.Records != nil:
			return batches, checkBackup(batches)
		}
		b := byDomain[line.Domain]
		if b == nil {
			b = &batch{Domain: line.Domain}
			byDomain[line.Domain], batches = b, append(batches, b)
		}
		b.Tiers, b.Accounts, b.Keys = append(b.Tiers, line.Tiers...), append(b.Accounts, line.Accounts...), append(b.Keys, line.Keys...)
		b.Ranges, b.Events, records = append(b.Ranges, line.Ranges...), append(b.Events, line.Events...), records+line.size()
	}
}

// checkBackup holds a backup, which may have been edited, to what merging takes for granted.
func checkBackup(batches []*batch) error {
	// A stamp far ahead would beat every change made until then.
	latest := stamp(time.Now().Add(24 * time.Hour).UnixMicro())
	limits := func(text string) bool { return text == "" || json.Valid([]byte(text)) && storedLimits(text) != nil }
	name := func(text string) bool { return checkName("", text) == nil && text == cleanName(text) }
	past := func(s seconds) bool { return s >= 0 && s <= math.MaxUint32 }
	future := func(s seconds) bool { return s >= 0 && s <= endOfTime }
	// A former period that ended later would keep a quota from resetting.
	withinAPeriod := func(s seconds) bool { return s >= 0 && s <= secondsOf(latest.time().Add(longestPeriod)) }
	for _, b := range batches {
		err := cmp.Or(
			checkRecords("tier", b.Tiers, latest, func(t tierRecord) (tierSlot, stamp, bool) {
				return tierSlot{descriptors.TierID(t.Name), t.Override}, t.Stamp, name(t.Name) && limits(t.Limits) && limits(t.Base)
			}),
			checkRecords("account", b.Accounts, latest, func(a accountRecord) (string, stamp, bool) {
				return a.ID, a.Stamp, name(a.ID) && limits(a.Limits) && a.BillingDay <= 31 && past(a.Created) && future(a.Until) &&
					descriptors.ValidName(a.Tier) && descriptors.ValidName(a.NextTier) && (a.Until == 0) == (a.NextTier == "") &&
					withinAPeriod(a.FormerPeriodEnd)
			}),
			checkRecords("key", b.Keys, latest, func(k keyRecord) (digest, stamp, bool) {
				return k.Digest, k.Stamp, name(k.Account) && past(k.Created) && past(k.Revoked) && future(k.Expires)
			}),
			checkRecords("range", b.Ranges, latest, func(c rangeRecord) (string, stamp, bool) {
				action := c.Action == descriptors.Allow || c.Action == descriptors.Deny || c.Action == "" && c.Expires != 0
				return c.CIDR.String(), c.Stamp, c.CIDR.IsValid() && c.CIDR == c.CIDR.Masked() && action && future(c.Expires) && descriptors.ValidName(c.Note)
			}),
			checkRecords("event", b.Events, latest, func(e Event) (string, stamp, bool) {
				return e.ID, stamp(e.At.UnixMicro()), e.ID < newEvent(latest, "", "", "", nil, nil).ID
			}),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func checkRecords[R any, K comparable](kind string, records []R, latest stamp, check func(R) (K, stamp, bool)) error {
	seen := make(map[K]bool, len(records))
	for i, record := range records {
		id, at, valid := check(record)
		if !valid || at <= 0 || at > latest || seen[id] {
			return refuse(Invalid, "body", fmt.Sprintf("%s %d of the backup is invalid, repeated or dated in the future, so nothing was restored", kind, i+1))
		}
		seen[id] = true
	}
	return nil
}
