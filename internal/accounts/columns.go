package accounts

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// columns are the ones that an import reads.
var columns = []string{
	"account", "tier", "tier_until", "next_tier", "billing_day", "suspended",
	"key", "sha256", "expires_at", "status", "enabled", "disabled", "revoked",
}

// ignoreColumn is what a header is mapped to so that its cells are not looked at.
const ignoreColumn = "ignore"

// The next two maps take a header, as [foldName] spells it, to one of our columns.
var (
	// columnNames are the spellings that can mean nothing else.
	columnNames = func() map[string]string {
		names := map[string]string{"accountid": "account", "apikey": "key", "expires": "expires_at", "expiry": "expires_at"}
		for _, column := range columns {
			names[foldName(column)] = column
		}
		return names
	}()
	// columnSynonyms count only if the file has no better header for the column.
	columnSynonyms = map[string]string{
		"expiration": "expires_at", "expirationdate": "expires_at", "expirationtime": "expires_at",
		"expirydate": "expires_at", "expireson": "expires_at", "validuntil": "expires_at",
		"active": "enabled", "isactive": "enabled", "isenabled": "enabled",
		"inactive": "disabled", "isdisabled": "disabled", "disabledat": "disabled",
		"isrevoked": "revoked", "revokedat": "revoked",
		"issuspended": "suspended", "suspendedat": "suspended",
	}
)

// foldName keeps only a name's letters and digits, in lower case, without any "(UTC)".
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, strings.ReplaceAll(strings.ToLower(name), "(utc)", ""))
}

// mapping is one THEIRS=OURS of an import's options.
type mapping struct{ theirs, ours string }

func parseMappings(field string, pairs []string) ([]mapping, error) {
	var mappings []mapping
	for _, pair := range pairs {
		at := strings.LastIndex(pair, "=")
		m := mapping{strings.TrimSpace(pair[:max(0, at)]), strings.TrimSpace(pair[at+1:])}
		if m.theirs == "" || m.ours == "" {
			return nil, refuse(Invalid, field, "it must have the form THEIRS=OURS")
		}
		repeats := func(earlier mapping) bool { return strings.EqualFold(earlier.theirs, m.theirs) }
		if slices.ContainsFunc(mappings, repeats) {
			return nil, refuse(Invalid, field, "the same name is mapped twice")
		}
		mappings = append(mappings, m)
	}
	return mappings, nil
}

// columnMap holds the headers that the caller has mapped to our columns.
type columnMap []mapping

func parseColumnMap(pairs []string) (columnMap, error) {
	mappings, err := parseMappings("column", pairs)
	for i, m := range mappings {
		if foldName(m.ours) == ignoreColumn {
			mappings[i].ours = ignoreColumn
			continue
		}
		mappings[i].ours = columnNames[foldName(m.ours)]
		if mappings[i].ours == "" {
			hint := suggest.Hint(m.ours, append(slices.Clone(columns), ignoreColumn))
			return nil, refuse(Invalid, "column", "what follows = is not a column of ours"+hint)
		}
	}
	return mappings, err
}

func (m mapping) namesHeader(cell string) bool {
	folded := foldName(cell)
	return m.theirs == strings.TrimSpace(cell) || folded != "" && folded == foldName(m.theirs)
}

// mapped returns what the caller has mapped a header to, or "".
func (c columnMap) mapped(cell string) string {
	for _, m := range c {
		if m.namesHeader(cell) {
			return m.ours
		}
	}
	return ""
}

// isHeader reports whether cells name the account column and another of ours.
func (c columnMap) isHeader(cells []string) bool {
	var account, other bool
	for _, cell := range cells {
		switch cmp.Or(c.mapped(cell), columnNames[foldName(cell)], columnSynonyms[foldName(cell)]) {
		case "", ignoreColumn:
		case "account":
			account = true
		default:
			other = true
		}
	}
	return account && other
}

// header is what a file's columns mean.
type header struct {
	names []string
	// at has the place of each of our columns that the file has.
	at map[string]int
	// ignored names the columns that are not read.
	ignored []string
	// unknown are the ignored columns that the caller has not mapped to ignore.
	unknown []unknownColumn
}

// readHeader gives each of our columns to a mapped header, or else to one of
// its name, or else to a synonym.
func (c columnMap) readHeader(names []string) (*header, error) {
	h := &header{names: names, at: map[string]int{}}
	for _, m := range c {
		if !slices.ContainsFunc(names, m.namesHeader) {
			return nil, refuse(Invalid, "column", "the header has no column for the mapping to "+m.ours)
		}
	}
	for _, lookUp := range []func(name string) string{
		c.mapped,
		func(name string) string { return c.unlessMapped(name, columnNames) },
	} {
		found := map[string]bool{}
		for i, name := range names {
			column := lookUp(name)
			if found[column] {
				return nil, refuse(Invalid, column, "the header has this column twice")
			}
			found[column] = h.assign(column, i)
		}
	}
	for i, name := range names {
		h.assign(c.unlessMapped(name, columnSynonyms), i)
	}
	return h, h.noteIgnored(c)
}

func (c columnMap) unlessMapped(name string, known map[string]string) string {
	if c.mapped(name) != "" {
		return ""
	}
	return known[foldName(name)]
}

// assign gives one of our columns a place, and reports whether it had none.
func (h *header) assign(column string, place int) bool {
	if h.has(column) || !slices.Contains(columns, column) {
		return false
	}
	h.at[column] = place
	return true
}

func (h *header) has(column string) bool {
	_, ok := h.at[column]
	return ok
}

func (h *header) noteIgnored(c columnMap) error {
	read := make([]bool, len(h.names))
	for _, place := range h.at {
		read[place] = true
	}
	for i, name := range h.names {
		if read[i] {
			continue
		}
		if strings.TrimSpace(name) != "" {
			h.ignored = append(h.ignored, h.label(i))
		}
		if c.mapped(name) == ignoreColumn {
			continue
		}
		// Passing over a misspelt expiry would make keys last for ever.
		for _, column := range columns {
			if !h.has(column) && isTypo(foldName(name), foldName(column)) {
				return refuse(Invalid, "body", fmt.Sprintf(
					"column %d of the header is unknown; did you mean %q? If not, add --column %q", i+1, column, h.label(i)+"="+ignoreColumn))
			}
		}
		h.unknown = append(h.unknown, newUnknownColumn(i, name))
	}
	return nil
}

// isTypo reports whether name is meant but for one letter, or for two that have
// changed places. Any wider, and Amount would pass for account.
func isTypo(name, meant string) bool {
	if len(name) < 3 || len(name) > len(meant)+1 {
		return false
	}
	distance := levenshtein.ComputeDistance(name, meant)
	sameLetters := slices.Equal(slices.Sorted(slices.Values([]byte(name))), slices.Sorted(slices.Values([]byte(meant))))
	return distance == 1 || distance == 2 && sameLetters
}

// keyLike matches a long run of characters, which may be a key if it has a digit.
var keyLike = regexp.MustCompile(fmt.Sprintf(`\S{%d,}`, MinKeyLength))

// label names a column in an answer: by its header, unless that may be a key.
func (h *header) label(place int) string {
	name := strings.ToValidUTF8(strings.TrimSpace(h.names[place]), "?")
	hasDigit := func(run string) bool { return strings.ContainsAny(run, "0123456789") }
	if name == "" || slices.ContainsFunc(keyLike.FindAllString(name, -1), hasDigit) {
		return fmt.Sprintf("column %d", place+1)
	}
	return name
}

// otherZone matches a header such as "Ends (PST)" or "Ends (Asia/Tokyo)".
var otherZone = regexp.MustCompile(`\(([A-Z]{1,4}T|[A-Z]\w{2,}/[\w/-]+|(UTC|GMT)? ?[+-]\d.*|(?i:local.*))\)`)

// namesOtherZone reports whether a column's header says that its times are not in UTC.
func (h *header) namesOtherZone(column string) bool {
	return h.has(column) && otherZone.MatchString(strings.ReplaceAll(h.names[h.at[column]], "(GMT)", ""))
}
