package live

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// TokenRecord is a staff token, known by its hash. It belongs to no domain, and
// never changes except to be revoked.
type TokenRecord struct {
	Digest    Digest  `json:"sha256" db:"sha256"`
	Stamp     Stamp   `json:"stamp" db:"updated_at_micros"`
	Name      string  `json:"name" db:"name"`
	Role      string  `json:"role" db:"role"`
	Created   Seconds `json:"created" db:"created_at"`
	CreatedBy string  `json:"created_by" db:"created_by"`
	Revoked   Seconds `json:"revoked,omitempty" db:"revoked_at"`
}

// Tokens is the kind of [TokenRecord].
var Tokens = &Kind[TokenRecord]{
	Name: "token", In: func(r *Records) *[]TokenRecord { return &r.Tokens },
	table: "tollgate_tokens", key: []string{"sha256"},
	apply: (*Domain).applyTokens,
}

// tokenCopy is the staff tokens in memory.
type tokenCopy struct{ copiedMap[Digest, TokenRecord] }

func (d *Domain) applyTokens(records []TokenRecord) {
	for _, record := range records {
		d.tokens.put(record.Digest, record)
	}
}

// Token returns the token with a hash, or the zero record. It needs no lock.
func (s *State) Token(sum Digest) TokenRecord { return s.Domain("").tokens.items()[sum] }

// Tokens returns all tokens by name, and namesakes from the oldest. It needs no lock.
func (s *State) Tokens() []TokenRecord {
	return slices.SortedFunc(maps.Values(s.Domain("").tokens.items()), func(a, b TokenRecord) int {
		byName := strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
		return cmp.Or(byName, cmp.Compare(a.Stamp, b.Stamp))
	})
}
