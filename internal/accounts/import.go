package accounts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// An import past these bounds is refused.
const (
	MaxImportRows = 2_000_000
	// MaxBadRows is how many bad rows are named before an import gives up.
	MaxBadRows = 10_000
)

// ImportOptions change what an import may do.
type ImportOptions struct {
	// Update lets rows change accounts and expiries. Otherwise such a row is
	// bad, so that an old file cannot undo what has happened since.
	Update bool
	// DryRun checks and counts, but changes nothing.
	DryRun bool
}

// ImportResult counts what an import did.
type ImportResult struct {
	Rows            int      `json:"rows"`
	AccountsCreated int      `json:"accounts_created"`
	AccountsUpdated int      `json:"accounts_updated"`
	KeysCreated     int      `json:"keys_created"`
	KeysUpdated     int      `json:"keys_updated"`
	IgnoredColumns  []string `json:"ignored_columns,omitempty"`
}

// importedAccount is what a file's rows say of one account.
type importedAccount struct {
	id   string
	line int
	// cells are those of accountColumns.
	cells [len(accountColumns)]string
}

var accountColumns = [...]string{"tier", "tier_until", "next_tier", "billing_day", "suspended"}

type importedKey struct {
	digest  digest
	account string
	expires seconds
	line    int
}

// importFile is a file as read, before it is held against the records.
type importFile struct {
	rows      int
	accounts  []importedAccount
	keys      []importedKey
	accountAt map[string]int
	keyAt     map[digest]int
	bad       badRows
}

type badRows []BadRow

func (b *badRows) add(line int, err error) {
	if fault, ok := errors.AsType[*Error](err); ok && len(*b) < MaxBadRows {
		*b = append(*b, BadRow{line, fault.Field, fault.Message})
	}
}

func (b badRows) err() error {
	slices.SortStableFunc(b, func(x, y BadRow) int { return cmp.Compare(x.Line, y.Line) })
	message := "nothing was imported, because of bad rows"
	if len(b) == MaxBadRows {
		message += fmt.Sprintf("; only %d are listed", MaxBadRows)
	}
	return &Error{Kind: Invalid, Field: "body", Message: message, Rows: b}
}

// Import adds the accounts and keys of a CSV file: all of them, or none.
func (r *Registry) Import(ctx context.Context, domain string, from io.Reader, options ImportOptions) (ImportResult, error) {
	if _, err := r.scope(domain); err != nil {
		return ImportResult{}, err
	}
	s, err := openSheet(from)
	if err != nil {
		return ImportResult{}, err
	}
	file, err := readImport(s)
	if err != nil {
		return ImportResult{}, err
	}
	return update(ctx, r, domain, func(c *change) (ImportResult, error) {
		result, bad := ImportResult{Rows: file.rows, IgnoredColumns: s.ignored}, slices.Clone(file.bad)
		for i := range file.accounts {
			bad.add(file.accounts[i].line, c.importAccount(&file.accounts[i], options, &result))
		}
		for i := range file.keys {
			bad.add(file.keys[i].line, c.importKey(&file.keys[i], options, &result))
		}
		switch {
		case len(bad) > 0:
			return result, bad.err()
		case options.DryRun:
			c.out = batch{}
		case c.out.size() > 0:
			c.audit("import", "", nil, asJSON(result))
		}
		return result, nil
	})
}

func readImport(s *sheet) (*importFile, error) {
	file := &importFile{accountAt: map[string]int{}, keyAt: map[digest]int{}}
	for len(file.bad) < MaxBadRows {
		err := s.next()
		if _, ofRow := errors.AsType[*Error](err); errors.Is(err, io.EOF) {
			break
		} else if err != nil && !ofRow {
			return nil, err
		}
		if file.rows++; file.rows > MaxImportRows {
			return nil, refuse(Invalid, "body", fmt.Sprintf("it has more than %d rows; split it", MaxImportRows))
		}
		if err == nil {
			err = file.addRow(s)
		}
		file.bad.add(s.line, err)
	}
	file.accountAt, file.keyAt = nil, nil
	return file, nil
}

// rounded is what a spreadsheet makes of a long number.
var rounded = regexp.MustCompile(`^\d[.,]\d+E\+\d+$`)

func (f *importFile) addRow(s *sheet) error {
	for _, column := range []string{"account", "key"} {
		if cell := s.cell(column); !utf8.ValidString(cell) {
			return refuse(Invalid, column, "it is not UTF-8; save the file as CSV UTF-8")
		} else if strings.Contains(cell, "E+") && rounded.MatchString(cell) {
			return refuse(Invalid, column, "a spreadsheet has rounded it as a number; format the column as text")
		}
	}
	id := cleanName(s.cell("account"))
	if err := checkName("account", id); err != nil {
		return err
	}
	at, seen := f.accountAt[id]
	if !seen {
		at, f.accountAt[id] = len(f.accounts), len(f.accounts)
		f.accounts = append(f.accounts, importedAccount{id: id, line: s.line})
	}
	account := &f.accounts[at]
	for i, column := range accountColumns {
		switch cell := s.cell(column); {
		case account.cells[i] == "":
			account.cells[i] = cell
		case cell != "" && !strings.EqualFold(cell, account.cells[i]):
			return refuse(Invalid, column, fmt.Sprintf("it differs from an earlier row of this account, which starts on line %d", account.line))
		}
	}
	return f.addKey(s, account.id)
}

func (f *importFile) addKey(s *sheet, account string) (err error) {
	key := importedKey{account: account, line: s.line}
	if key.expires, err = parseTime("expires_at", s.cell("expires_at")); err != nil {
		return err
	}
	switch secret, sum := s.cell("key"), s.cell("sha256"); {
	case secret != "" && sum != "":
		return refuse(Invalid, "sha256", "give the key or its SHA-256, not both")
	case secret != "":
		key.digest, err = digestOfKey(secret)
	case sum != "":
		key.digest, err = parseDigest(sum)
	case key.expires != 0:
		return refuse(Invalid, "expires_at", "the row has no key to expire")
	default:
		return nil
	}
	switch at, seen := f.keyAt[key.digest]; {
	case err != nil:
		return err
	case !seen:
		f.keyAt[key.digest], f.keys = len(f.keys), append(f.keys, key)
	case f.keys[at].account != account || f.keys[at].expires != key.expires:
		return refuse(Invalid, "key", fmt.Sprintf("it is on line %d too, with another account or expiry", f.keys[at].line))
	}
	return nil
}

func (a *importedAccount) edit() (edit AccountChange, err error) {
	given := func(cell string) Optional[string] { return Optional[string]{cell != "", cell} }
	edit.Tier, edit.TierUntil, edit.NextTier = given(a.cells[0]), given(a.cells[1]), given(a.cells[2])
	if cell := a.cells[3]; cell != "" {
		day, _ := strconv.Atoi(strings.TrimSuffix(cell, ".0")) // 0 is refused in turn
		edit.BillingDay = Set(&day)
	}
	switch strings.ToLower(a.cells[4]) {
	case "":
	case "true", "yes", "y", "1":
		edit.Suspended = Set(true)
	case "false", "no", "n", "0":
		edit.Suspended = Set(false)
	default:
		return edit, refuse(Invalid, "suspended", "it must be true or false")
	}
	return edit, nil
}

func (c *change) importAccount(row *importedAccount, options ImportOptions, result *ImportResult) error {
	edit, err := row.edit()
	if err != nil {
		return err
	}
	old := c.account(row.id)
	next, err := c.edited(old, edit)
	switch {
	case err != nil || next == old.current():
		return err
	case old.Stamp != 0 && !options.Update:
		return refuse(Conflict, "account", "it exists with other settings, or was deleted; import with update to overrule that")
	case !options.Update && c.rules.AccountTier(row.id) != nil && c.rules.AccountTier(row.id).Name != next.Tier:
		return refuse(Conflict, "tier", "the rule file has this account on another; import with update to overrule that")
	case old.Tier == "":
		result.AccountsCreated++
	default:
		result.AccountsUpdated++
	}
	c.putAccount(old, next)
	return nil
}

func (c *change) importKey(row *importedKey, options ImportOptions, result *ImportResult) error {
	record, known := c.key(row.digest)
	switch {
	case !known || record.Account != row.account:
		if err := c.checkFree("key", row.digest); err != nil {
			return err
		}
		record = keyRecord{Digest: row.digest, Account: row.account, Created: c.now()}
		result.KeysCreated++
	case record.Revoked != 0 || row.expires == 0 || row.expires == record.Expires:
		return nil
	case !options.Update:
		return refuse(Conflict, "expires_at", "the key exists with another expiry; import with update to change it")
	default:
		result.KeysUpdated++
	}
	record.Stamp, record.Expires = c.stamp, row.expires
	c.out.Keys = append(c.out.Keys, record)
	return nil
}
