package accounts

import (
	"maps"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// apply writes records into the domain, while requests go on reading it.
func (d *domain) apply(records *Records) {
	for _, record := range records.Tiers {
		d.applyTier(record)
	}
	for i := range records.Accounts {
		d.applyAccount(&records.Accounts[i])
	}
	for i := range records.Keys {
		d.applyKey(&records.Keys[i])
	}
	for _, record := range records.Ranges {
		d.applyRange(record)
	}
	for _, record := range records.Grants {
		d.applyGrant(record)
	}
	d.applyLimits(records.Limits)
}

func (d *domain) applyTier(record TierRecord) {
	d.reportUnreadable(record.Limits, "tier", record.Name)
	tiers := maps.Clone(*d.tiers.Load())
	tiers[record.key()] = new(tierOf(record))
	d.tiers.Store(&tiers)
}

func (d *domain) applyAccount(record *AccountRecord) {
	d.reportUnreadable(record.Limits, "account", record.ID)
	row, _ := d.accounts.ensure(record.ID)
	row.value.stamp, row.value.created = record.Stamp, uint32(record.Created)
	row.value.terms.Store(d.termsOf(record.Contract))
}

// reportUnreadable logs stored limits that this build does not fully understand.
func (d *domain) reportUnreadable(limits, kind, name string) {
	if !readable(limits) {
		d.log.Error("stored limits have a setting that this build does not know, and apply without it; upgrade this replica", kind, name)
	}
}

// termsOf returns a contract's terms, or nil for that of a deleted account. Equal
// contracts share one value if they have no planned move, no limits of their own and no overage caps.
func (d *domain) termsOf(c Contract) *terms {
	if c.Tier == "" {
		return nil
	}
	if shared := d.sharedTerms[c]; shared != nil {
		return shared
	}
	t := &terms{contract: c, current: requestTerms(c)}
	if c.Until != 0 {
		t.afterMove = new(requestTerms(c.afterMove()))
	}
	if c.Until == 0 && c.Limits == "" && c.OverageCaps == "" {
		d.sharedTerms[c] = t
	}
	return t
}

// requestTerms returns a contract in the form that requests use, without its planned move.
func requestTerms(c Contract) descriptors.Contract {
	t := descriptors.Contract{
		Tier: descriptors.TierID(c.Tier), Suspended: c.Suspended,
		BillingDay: c.BillingDay, FormerPeriodStart: c.FormerStart.Time(), FormerPeriodEnd: c.FormerEnd.Time(),
		OverageCaps: storedOverageCaps(c.OverageCaps),
	}
	if limits := storedLimits(c.Limits); limits != nil {
		t.Own = descriptors.OwnPatches(limits)
	}
	return t
}

// applyKey stores a key, and links it into its account's list of keys.
func (d *domain) applyKey(record *KeyRecord) {
	row, number := d.keys.ensure(record.Digest)
	k := &row.value
	k.stamp, k.created, k.formerAccount = record.Stamp, uint32(record.Created), record.FormerAccount
	k.terms.Store(d.keyTermsNumber(record))
	if record.Name == "" {
		delete(d.keyNames, number)
	} else {
		d.keyNames[number] = record.Name
	}
	k.expires.Store(int64(record.Expires))
	k.revoked.Store(uint32(record.Revoked))

	holder, holderNumber := d.accounts.ensure(record.Account)
	formerHolder := k.account.Load()
	if formerHolder == holderNumber {
		return
	}
	if formerHolder == 0 {
		copy(k.idText[:], record.Digest.id())
	} else {
		// A restore can move a key to another account, so take it out of the former one's list.
		link := &d.accounts.at(formerHolder).value.firstKey
		for *link != number {
			link = &d.keys.at(*link).value.next
		}
		*link = k.next
	}
	k.next, holder.value.firstKey = holder.value.firstKey, number
	k.account.Store(holderNumber)
}

// keyTermsNumber returns the row number of a key's limits and scopes, which it adds if they are new. It is 0 for none.
func (d *domain) keyTermsNumber(record *KeyRecord) uint32 {
	terms := KeyTerms{Limits: record.Limits, Scopes: record.Scopes}
	if terms == (KeyTerms{}) {
		return 0
	}
	row, number := d.keyTerms.ensure(terms)
	if row.value == nil {
		d.reportUnreadable(terms.Limits, "key", record.Digest.id())
		row.value = descriptors.NewKeyRestrictions(storedLimits(terms.Limits), storedScopes(terms.Scopes))
	}
	return number
}

// applyRange stores a range, and puts it in the table of its action, if it has one.
func (d *domain) applyRange(record RangeRecord) {
	cidr := record.CIDR
	d.ranges[cidr] = record
	// In this order a request that falls between the steps is never let by in error.
	switch record.Action {
	case descriptors.Deny:
		d.deny.Store(d.deny.Load().InsertPersist(cidr, record.Expires))
		d.allow.Store(d.allow.Load().DeletePersist(cidr))
	case descriptors.Allow:
		d.allow.Store(d.allow.Load().InsertPersist(cidr, record.Expires))
		d.deny.Store(d.deny.Load().DeletePersist(cidr))
	default:
		d.allow.Store(d.allow.Load().DeletePersist(cidr))
		d.deny.Store(d.deny.Load().DeletePersist(cidr))
	}
}
