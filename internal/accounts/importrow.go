package accounts

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// importRow is one row of an import. A zero field is one that it does not speak of.
type importRow struct {
	line    int
	account string
	fields  accountFields
	status  rowStatus

	hasKey  bool
	digest  Digest
	expires Optional[Seconds]
}

// accountFields are what an import can set on an account.
type accountFields struct {
	// tier and nextTier are as [descriptors.TierID] spells them.
	tier, nextTier string
	until          Optional[Seconds]
	billingDay     int
	suspended      Optional[bool]
}

// rowReader makes values of a sheet's cells.
type rowReader struct {
	*sheet
	rules *descriptors.Domain
	now   Seconds
	// values has our word for each of the file's, which are in lower case.
	values map[string]string
	// formats has the format of each column that may hold a time.
	formats map[string]timeFormat
}

func newRowReader(s *sheet, rules *descriptors.Domain, values []mapping, order DateOrder, now Seconds) *rowReader {
	r := &rowReader{sheet: s, rules: rules, now: now, values: map[string]string{}, formats: map[string]timeFormat{}}
	for _, m := range values {
		r.values[strings.ToLower(m.theirs)] = m.ours
	}
	for column := range s.at {
		r.formats[column] = timeFormat{order: order, needsZone: s.namesOtherZone(column)}
	}
	return r
}

// read returns the sheet's current row, or its first fault.
func (r *rowReader) read() (importRow, error) {
	row := importRow{line: r.line}
	for _, step := range []func(*rowReader, *importRow) error{
		(*rowReader).readAccount, (*rowReader).readFields, (*rowReader).readStatus,
		(*rowReader).readKey, (*rowReader).checkUnknownColumns,
	} {
		if err := step(r, &row); err != nil {
			return row, err
		}
	}
	return row, nil
}

// checkIntact refuses a cell that was damaged when the file was saved.
func (r *rowReader) checkIntact(column string) error {
	switch cell := r.cell(column); {
	case !utf8.ValidString(cell):
		return refuse(Invalid, column, "it is not UTF-8; save the file as CSV UTF-8")
	case rounded.MatchString(cell):
		return refuse(Invalid, column, "a spreadsheet has rounded it as a number; format the column as text")
	case slices.Contains(formulaErrors, cell):
		return refuse(Invalid, column, "it is the error of a spreadsheet's formula")
	}
	return nil
}

func (r *rowReader) readAccount(row *importRow) error {
	// A no-break space comes with pasted text, and would make a second account that looks the same.
	row.account = cleanName(strings.ReplaceAll(r.cell("account"), "\u00a0", " "))
	if row.account == "" {
		return refuse(Invalid, "account", "it is empty, or a marker for an empty cell")
	}
	return cmp.Or(r.checkIntact("account"), checkName("account", row.account))
}

func (r *rowReader) readFields(row *importRow) (err error) {
	row.fields.tier = r.tier("tier")
	row.fields.nextTier = r.tier("next_tier")
	if cell := r.cell("billing_day"); cell != "" {
		day, err := strconv.Atoi(strings.TrimSuffix(cell, ".0"))
		if err != nil || day < 1 || day > 31 {
			return refuse(Invalid, "billing_day", "it must be from 1 to 31")
		}
		row.fields.billingDay = day
	}
	row.fields.until, err = r.time("tier_until")
	if err != nil {
		return err
	}
	row.fields.suspended, err = r.flagOrTime("suspended")
	return err
}

func (r *rowReader) readStatus(row *importRow) error {
	status, statusErr := parseStatus(r.word("status"))
	enabled, enabledErr := r.flag("enabled")
	disabled, disabledErr := r.flagOrTime("disabled")
	revoked, revokedErr := r.flagOrTime("revoked")

	status.disabled = status.disabled || disabled.Value || enabled == Set(false)
	status.revoked = status.revoked || revoked.Value
	status.suspended = status.suspended || row.fields.suspended.Value
	status.active = (status.active || enabled.Value) && !status.dead()
	row.status = status
	return cmp.Or(statusErr, enabledErr, disabledErr, revokedErr)
}

func (r *rowReader) readKey(row *importRow) (err error) {
	row.expires, err = r.time("expires_at")
	if err = cmp.Or(r.checkIntact("key"), err); err != nil {
		return err
	}
	secret, sum := r.cell("key"), r.cell("sha256")
	row.hasKey = secret != "" || sum != ""
	switch {
	case secret != "" && sum != "":
		return refuse(Invalid, "sha256", "give the key or its SHA-256, not both")
	case secret == row.account:
		return refuse(Invalid, "key", "it is also the account's id, which is not kept secret")
	case secret != "":
		row.digest, err = digestOfKey(secret)
	case sum != "":
		row.digest, err = parseDigest(sum)
	case row.expires.Value != 0:
		return refuse(Invalid, "expires_at", "the row has no key to expire")
	case row.status.revoked:
		return refuse(Invalid, "revoked", "the row has no key to revoke")
	}
	return err
}

// checkUnknownColumns refuses a row that would work although a column that is
// not read may say otherwise. Each column is reported for its first such row only.
func (r *rowReader) checkUnknownColumns(row *importRow) error {
	if row.status.dead() || row.expires.Value.Passed(r.now) {
		return nil
	}
	var labels []string
	for i, column := range r.unknown {
		if !column.reported && column.mayEnd(r.cellAt(column.place)) {
			r.unknown[i].reported = true
			labels = append(labels, r.label(column.place))
		}
	}
	if len(labels) == 0 {
		return nil
	}
	return refuse(Invalid, strings.Join(labels, ", "), fmt.Sprintf(
		"it may say that a key or account does not work; map it with --column to status, enabled, disabled, revoked, suspended or expires_at, or add --column %q",
		labels[0]+"="+ignoreColumn))
}

// word returns a cell, or what the caller has mapped it to.
func (r *rowReader) word(column string) string {
	return cmp.Or(r.values[strings.ToLower(r.written(column))], r.cell(column))
}

func (r *rowReader) tier(column string) string {
	name := r.word(column)
	if name == "" && r.rules.Tier(r.written(column)) != nil {
		name = r.written(column) // a tier may be called none
	}
	return descriptors.TierID(cleanName(name))
}

// time returns a time that is given and zero for "never".
func (r *rowReader) time(column string) (Optional[Seconds], error) {
	cell := r.cell(column)
	if cell == "" || isNever(cell) {
		return Optional[Seconds]{Given: cell != ""}, nil
	}
	at, err := r.formats[column].parse(column, cell)
	return Set(at), err
}

func (r *rowReader) flag(column string) (Optional[bool], error) {
	cell := r.cell(column)
	value, ok := parseFlag(cell)
	if cell != "" && !ok {
		return Optional[bool]{}, refuse(Invalid, column, "it must be true or false")
	}
	return Optional[bool]{Given: ok, Value: value}, nil
}

// flagOrTime also takes the time at which a thing happened for true, as in a column revoked_at.
func (r *rowReader) flagOrTime(column string) (Optional[bool], error) {
	flag, err := r.flag(column)
	if err == nil {
		return flag, nil
	}
	at, err := r.time(column)
	isFuture := at.Value != 0 && !at.Value.Passed(r.now)
	if err != nil || isFuture {
		return flag, refuse(Invalid, column, "it must be true, false or a time that has passed, such as 2020-01-31")
	}
	// The zero time of Go and .NET is read as the first second, and stands for none.
	return Set(at.Value > 1), nil
}
