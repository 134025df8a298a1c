package accounts

import (
	"cmp"
	"database/sql"
	"maps"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// TokenRecord is a staff token, known by its hash. It belongs to no domain, and
// never changes except to be revoked.
type TokenRecord struct {
	Digest    Digest  `json:"sha256"`
	Stamp     Stamp   `json:"stamp"`
	Name      string  `json:"name"`
	Role      string  `json:"role"`
	Created   Seconds `json:"created"`
	CreatedBy string  `json:"created_by"`
	Revoked   Seconds `json:"revoked,omitempty"`
}

var tokensTable = recordTable[TokenRecord]{
	Table: database.Table{
		Name: "tollgate_tokens", Key: []string{"sha256"},
		Values: []string{"name", "role", "created_at", "created_by", "revoked_at", "updated_at_micros", "change_id"},
	},
	noDomain: true,
	in:       func(r *Records) *[]TokenRecord { return &r.Tokens },
	values: func(t *TokenRecord) []any {
		return []any{t.Digest[:], t.Name, t.Role, int64(t.Created), t.CreatedBy, int64(t.Revoked), int64(t.Stamp)}
	},
	scanner: func(_ *string, t *TokenRecord) func(*sql.Rows) error {
		return scanInto(digestColumn{&t.Digest}, &t.Name, &t.Role,
			(*int64)(&t.Created), &t.CreatedBy, (*int64)(&t.Revoked), (*int64)(&t.Stamp))
	},
}

// applyTokens puts tokens in the place of their older versions.
func (s *state) applyTokens(records []TokenRecord) {
	if len(records) == 0 {
		return
	}
	tokens := maps.Clone(*s.tokens.Load())
	for _, record := range records {
		tokens[record.Digest] = record
	}
	s.tokens.Store(&tokens)
}

// token returns the token with a hash, or the zero record.
func (s *state) token(sum Digest) TokenRecord { return (*s.tokens.Load())[sum] }

// sortedTokens returns all tokens by name, and namesakes from the oldest.
func (s *state) sortedTokens() []TokenRecord {
	return slices.SortedFunc(maps.Values(*s.tokens.Load()), func(a, b TokenRecord) int {
		byName := strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
		return cmp.Or(byName, cmp.Compare(a.Stamp, b.Stamp))
	})
}

// tokensNamed returns the tokens that have a name in any letter case, from the oldest.
func (s *state) tokensNamed(name string) []TokenRecord {
	return slices.DeleteFunc(s.sortedTokens(), func(t TokenRecord) bool { return !strings.EqualFold(t.Name, name) })
}

// restoreToken adds a backup's token if it is missing, or takes its revocation.
// It never changes a stored token's name or role, and never undoes a revocation.
func (r restoreRun) restoreToken(record TokenRecord) {
	old := r.change.state.token(record.Digest)
	switch {
	case old.Stamp == 0:
		record.Stamp = r.stampFor(record.Stamp, 0, true)
		r.out.Tokens = append(r.out.Tokens, record)
	case old.Revoked == 0 && record.Revoked != 0:
		old.Stamp, old.Revoked = r.stamp, record.Revoked
		r.out.Tokens = append(r.out.Tokens, old)
	}
}

func (i itemizer) tokenEntry(record TokenRecord) Event {
	return tokenEntry(i.state.token(record.Digest), record)
}

func checkTokenRecord(t TokenRecord) (Digest, bool) {
	timesFit := t.Stamp.valid() && t.Created > 0 && t.Created.valid() && t.Revoked.valid()
	namesFit := CheckTokenName(t.Name) == nil && isName(t.Name) && isName(t.CreatedBy)
	return t.Digest, timesFit && namesFit && t.Digest != Digest{} && slices.Contains(tokenRoles, t.Role)
}
