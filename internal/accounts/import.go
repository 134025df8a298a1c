package accounts

import (
	"cmp"
	"context"
	"io"
	"slices"
)

// An import past these bounds is refused.
const (
	MaxImportRows = 2_000_000
	// MaxBadRows is how many bad rows are named before an import gives up.
	MaxBadRows = 10_000
)

// ImportOptions say how an import reads its file, and what it may do.
type ImportOptions struct {
	// Update lets rows change accounts and keys that exist. Otherwise such a row
	// is bad, so that an old file cannot undo what has happened since.
	Update bool
	// DryRun checks the file and lists its changes, but makes none.
	DryRun bool
	// Columns map the file's headers to ours, or to "ignore", each as THEIRS=OURS.
	Columns []string
	// Values map the file's tiers and statuses to ours, each as THEIRS=OURS.
	Values []string
	// DefaultTier is for a new account whose rows name no tier.
	DefaultTier string
	DateOrder   DateOrder
}

// ImportResult tells what an import did.
type ImportResult struct {
	Rows            int `json:"rows"`
	AccountsCreated int `json:"accounts_created"`
	AccountsUpdated int `json:"accounts_updated"`
	KeysCreated     int `json:"keys_created"`
	KeysUpdated     int `json:"keys_updated"`
	// AccountsSuspended and KeysInactive count those of the above that do not work afterwards.
	AccountsSuspended int `json:"accounts_suspended,omitempty"`
	KeysInactive      int `json:"keys_inactive,omitempty"`
	// PlannedMovesKept counts the accounts that changed tier and still have a move
	// planned which the file does not speak of.
	PlannedMovesKept int      `json:"planned_moves_kept,omitempty"`
	IgnoredColumns   []string `json:"ignored_columns,omitempty"`
	// Changes are set by a dry run. UnlistedChanges counts those past [MaxListedCreations].
	Changes         []ImportChange `json:"changes,omitempty"`
	UnlistedChanges int            `json:"unlisted_changes,omitempty"`
}

// Import adds the accounts and keys of a CSV file: all of them, or none.
func (r *Registry) Import(ctx context.Context, domain string, from io.Reader, options ImportOptions) (ImportResult, error) {
	if !options.DryRun {
		if err := r.needDatabase(); err != nil {
			return ImportResult{}, err
		}
	}
	v, err := read(r, domain, func(v view) (view, error) { return v, nil })
	if err != nil {
		return ImportResult{}, err
	}
	reader, err := v.openImport(from, options)
	if err != nil {
		return ImportResult{}, err
	}
	file, err := readImport(reader)
	if err != nil {
		return ImportResult{}, err
	}

	var result ImportResult
	plan := func(c *change) error {
		e, err := c.edit(domain)
		if err != nil {
			return err
		}
		run := importRun{edit: e, options: options, result: ImportResult{Rows: file.rows, IgnoredColumns: reader.ignored}}
		err = run.apply(file)
		result = run.result
		return err
	}
	if options.DryRun {
		r.Refresh(ctx)
		_, err = r.workOut(0, Stamp(r.options.Clock.Now().UnixMicro()), plan)
	} else {
		err = r.commitLarge(ctx, plan)
	}
	return result, err
}

// openImport checks the options and reads the file's header.
func (v view) openImport(from io.Reader, options ImportOptions) (*rowReader, error) {
	mapped, columnErr := parseColumnMap(options.Columns)
	values, valueErr := parseMappings("value", options.Values)
	if err := cmp.Or(columnErr, valueErr); err != nil {
		return nil, err
	}
	if !slices.Contains([]DateOrder{"", DayFirst, MonthFirst}, options.DateOrder) {
		return nil, refuse(Invalid, "date_order", "it must be dmy or mdy")
	}
	if options.DefaultTier != "" {
		if _, err := v.tierName("default_tier", options.DefaultTier); err != nil {
			return nil, err
		}
	}
	sheet, err := openSheet(from, mapped)
	if err != nil {
		return nil, err
	}
	return newRowReader(sheet, v.rules, values, options.DateOrder, v.now), nil
}

// importRun holds a file against the records as they are now.
type importRun struct {
	*edit
	options ImportOptions
	result  ImportResult
	listed  changeList
}

func (r *importRun) apply(file *importFile) error {
	bad := slices.Clone(file.bad)
	for i := range file.accounts {
		bad.add(file.accounts[i].line, r.importAccount(&file.accounts[i]))
	}
	for i := range file.keys {
		bad.add(file.keys[i].line, r.importKey(&file.keys[i]))
	}
	switch {
	case len(bad) > 0:
		return bad.err()
	case r.options.DryRun:
		r.result.Changes, r.result.UnlistedChanges = r.listed.byLine()
	case r.out.Count() > 0:
		r.out.sort()
		r.change.itemized = true
		r.audit("import", "", nil, asJSON(r.result))
	}
	return nil
}

// asChange returns the change that sets these fields on an account and leaves
// the rest of its contract as it is.
func (f accountFields) asChange(current Contract) AccountChange {
	change := AccountChange{
		Tier:      Optional[string]{f.tier != "", f.tier},
		NextTier:  Optional[string]{f.nextTier != "", f.nextTier},
		Suspended: f.suspended,
	}
	// A tier without a tier_until would call off a planned move.
	until := cmp.Or(f.until, Set(current.Until))
	change.TierUntil = Set(timeText(until.Value))
	if f.billingDay != 0 {
		change.BillingDay = Set(&f.billingDay)
	}
	return change
}

func (r *importRun) importAccount(row *importedAccount) error {
	r.change.step()
	old := r.account(row.id)
	current := old.at(r.now)
	listedTier := r.rules.AccountTier(row.id)
	fields := row.fields
	if current.Tier == "" && listedTier == nil {
		fields.tier = cmp.Or(fields.tier, r.options.DefaultTier)
	}
	next, err := r.edited(old, fields.asChange(current))
	if next.Tier == current.Tier {
		// The row may have reached this tier by way of another, with a tier_until that has passed.
		next.Limits = current.Limits
	}
	switch {
	case err != nil || next == current:
		return err
	case !r.options.Update && old.Stamp != 0:
		return refuse(Conflict, "account", "it exists with other settings, or was deleted; import with update to overrule that")
	case !r.options.Update && listedTier != nil && listedTier.Name != next.Tier:
		return refuse(Conflict, "tier", "the rule file has this account on another; import with update to overrule that")
	case old.Tier == "":
		r.result.AccountsCreated++
	default:
		r.result.AccountsUpdated++
	}
	if next.Suspended {
		r.result.AccountsSuspended++
	}
	if next.Tier != current.Tier && next.Until != 0 && !fields.until.Given {
		r.result.PlannedMovesKept++
	}
	if r.options.DryRun {
		r.listed.addAccount(row, current, next)
	}
	r.change.replacedStamps += old.Stamp
	r.putAccount(old, next)
	return nil
}

// appliedTo returns a key as the file wants it. A disabled key is made to expire
// and is not revoked, so that it can be enabled again.
func (k *importedKey) appliedTo(old KeyRecord, now Seconds) KeyRecord {
	next := old
	if k.expires.Given {
		next.Expires = k.expires.Value
	}
	switch {
	case k.revoked:
		next.Revoked = now
	case k.disabled && old.Expires.Passed(now):
		next.Expires = old.Expires
	case k.disabled && !next.Expires.Passed(now):
		next.Expires = now
	}
	return next
}

func (r *importRun) importKey(row *importedKey) error {
	r.change.step()
	old, known := r.key(row.digest)
	isNew := !known || old.Account != row.account
	if isNew {
		if err := r.checkFree("key", row.digest); err != nil {
			return err
		}
		old = KeyRecord{Digest: row.digest, Account: row.account, Created: r.now}
	}
	next := row.appliedTo(old, r.now)
	switch {
	case isNew:
		r.result.KeysCreated++
	case old.Revoked != 0 || next == old:
		return nil
	case !r.options.Update && (row.disabled || row.revoked):
		return refuse(Conflict, "key", "it exists, and the row ends it; import with update to do that")
	case !r.options.Update:
		return refuse(Conflict, "expires_at", "the key exists with another expiry; import with update to change it")
	default:
		r.result.KeysUpdated++
	}
	if next.Revoked != 0 || next.Expires.Passed(r.now) {
		r.result.KeysInactive++
	}
	r.change.replacedStamps += old.Stamp
	next.Stamp = r.stamp
	if r.options.DryRun {
		r.listed.addKey(row, old, next, r.now)
	}
	r.out.Keys = append(r.out.Keys, next)
	return nil
}
