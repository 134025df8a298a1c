package accounts

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Snapshot is the content of a backup or of a journal.
type Snapshot struct {
	// Domains has one item for each domain.
	Domains []*Records
	Events  []Event
}

// Add appends a copy of some records and audit entries.
func (s *Snapshot) Add(records *Records, events []Event) {
	s.Events = append(s.Events, events...)
	if records.Count() == 0 && len(records.KeyUses) == 0 {
		return
	}
	at := slices.IndexFunc(s.Domains, func(r *Records) bool { return r.Domain == records.Domain })
	if at < 0 {
		at = len(s.Domains)
		s.Domains = append(s.Domains, &Records{Domain: records.Domain})
	}
	all := s.Domains[at]
	all.Tiers = append(all.Tiers, records.Tiers...)
	all.Accounts = append(all.Accounts, records.Accounts...)
	all.Keys = append(all.Keys, records.Keys...)
	all.Ranges = append(all.Ranges, records.Ranges...)
	all.Grants = append(all.Grants, records.Grants...)
	all.KeyUses = append(all.KeyUses, records.KeyUses...)
	all.Limits = append(all.Limits, records.Limits...)
	all.Tokens = append(all.Tokens, records.Tokens...)
}

// Count returns how many records and audit entries there are.
func (s *Snapshot) Count() int {
	count := len(s.Events)
	for _, records := range s.Domains {
		count += records.Count()
	}
	return count
}

// Check refuses a backup with a record that is repeated, or that Tollgate would
// not have written. A backup is text, so it may have been edited.
func (s *Snapshot) Check() error {
	for _, r := range s.Domains {
		hasMisplacedTokens := r.Domain != "" && len(r.Tokens) > 0
		if r.Domain != storable(r.Domain) || hasMisplacedTokens {
			return refuse(Invalid, "body", "a domain of the backup is invalid, so nothing was restored")
		}
		err := cmp.Or(
			checkEach("tier", r.Tiers, checkTierRecord),
			checkEach("account", r.Accounts, checkAccountRecord),
			checkEach("key", r.Keys, checkKeyRecord),
			checkEach("range", r.Ranges, checkRangeRecord),
			checkEach("grant", r.Grants, checkGrantRecord),
			checkEach("use of a key", r.KeyUses, checkKeyUse),
			checkEach("limit override", r.Limits, checkLimitRecord),
			checkEach("token", r.Tokens, checkTokenRecord),
		)
		if err != nil {
			return err
		}
	}
	return checkEach("event", s.Events, func(e Event) (string, bool) { return e.ID, eventIDText.MatchString(e.ID) })
}

var eventIDText = regexp.MustCompile(`^[0-9a-f]{22}$`)

// checkEach refuses the first record that is not valid, or whose id came before.
func checkEach[R any, ID comparable](kind string, records []R, check func(R) (id ID, valid bool)) error {
	seen := make(map[ID]bool, len(records))
	for i, record := range records {
		id, valid := check(record)
		if !valid || seen[id] {
			return refuse(Invalid, "body", fmt.Sprintf("%s %d of the backup is invalid or repeated, so nothing was restored", kind, i+1))
		}
		seen[id] = true
	}
	return nil
}

// isName reports whether a text is a name as it would be stored.
func isName(text string) bool { return CheckName("", text) == nil && text == CleanName(text) }

// fitsMemory reports whether a time of creation or revocation fits the 32 bits that it has in the copy.
func (s Seconds) fitsMemory() bool { return s >= 0 && s <= math.MaxUint32 }

func (s Seconds) valid() bool { return s >= 0 && s <= endOfTime }

func (s Stamp) valid() bool { return s > 0 && SecondsOf(s.Time()).fitsMemory() }

func checkTierRecord(t TierRecord) (tierKey, bool) {
	return t.key(), t.Stamp.valid() && isName(t.Name) && readable(t.Limits) && readable(t.Base)
}

func checkAccountRecord(a AccountRecord) (string, bool) {
	timesFit := a.Stamp.valid() && a.Created.fitsMemory() && a.Until.valid() && a.fitsStamp(a.Stamp)
	namesFit := isName(a.ID) && descriptors.ValidName(a.Tier) && descriptors.ValidName(a.NextTier)
	moveIsWhole := (a.Until == 0) == (a.NextTier == "")
	limitsFit := readable(a.Limits) && validOverageCaps(a.OverageCaps) && validOverageCaps(a.CapsByName)
	return a.ID, timesFit && namesFit && moveIsWhole && a.BillingDay <= 31 && limitsFit
}

func checkKeyRecord(k KeyRecord) (Digest, bool) {
	timesFit := k.Stamp.valid() && k.Created.fitsMemory() && k.Revoked.fitsMemory() && k.Expires.valid()
	return k.Digest, timesFit && isName(k.Account) && k.valid()
}

var keyIDText = regexp.MustCompile(`^[0-9a-f]{16}$`)

func checkKeyUse(u KeyUse) (string, bool) {
	return u.KeyID, keyIDText.MatchString(u.KeyID) && u.At.valid()
}

func checkRangeRecord(r RangeRecord) (netip.Prefix, bool) {
	wasRemoved := r.Action == "" && r.Expires != 0
	actionFits := r.Action == descriptors.Allow || r.Action == descriptors.Deny || wasRemoved
	cidrFits := r.CIDR.IsValid() && r.CIDR == r.CIDR.Masked()
	return r.CIDR, r.Stamp.valid() && r.Expires.valid() && cidrFits && actionFits && descriptors.ValidName(r.Note)
}
