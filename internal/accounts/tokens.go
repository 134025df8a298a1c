package accounts

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"
	"time"
)

// TokenPrefix begins every staff token.
const TokenPrefix = "tgs_"

// tokenRoles are the roles that a staff token can be given. Package admin says what each may do.
var tokenRoles = []string{"admin", "support", "read"}

// Token is a staff token, without the token itself.
type Token struct {
	Name      string    `json:"name" doc:"The actor of its changes in the audit trail."`
	Role      string    `json:"role" enum:"admin,support,read"`
	Status    string    `json:"status" enum:"active,revoked"`
	CreatedAt time.Time `json:"created_at"`
	CreatedBy string    `json:"created_by" doc:"The actor who made it."`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// IssuedToken is a new staff token. Its Secret is kept nowhere.
type IssuedToken struct {
	Token
	Secret string `json:"token" doc:"The token itself. No other answer has it."`
}

// NewToken asks for a staff token.
type NewToken struct {
	Name string `json:"name" maxLength:"64" doc:"A person or a program. No active token may have it, in any letter case."`
	Role string `json:"role" enum:"admin,support,read"`
}

func (t TokenRecord) describe() Token {
	token := Token{
		Name: t.Name, Role: t.Role, Status: "active",
		CreatedAt: t.Created.Time(), CreatedBy: t.CreatedBy, RevokedAt: t.Revoked.Time(),
	}
	if t.Revoked != 0 {
		token.Status = "revoked"
	}
	return token
}

var (
	tokenNameText = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._@+'-]{0,63}$`)
	// generatedSecret matches a text that has a key or a token that Tollgate made, anywhere in it.
	generatedSecret = regexp.MustCompile(`tg[as]?_[A-Z2-7]{16}`)
)

// CheckTokenName refuses a name that no staff token may have.
func CheckTokenName(name string) error {
	isReserved := slices.Contains([]string{AdminTokenActor, ReadTokenActor, SystemActor}, strings.ToLower(name))
	switch {
	case generatedSecret.MatchString(name):
		return refuse(Invalid, "name", "it is a token or a key; give the name of its holder")
	case !tokenNameText.MatchString(name):
		return refuse(Invalid, "name", "it must begin with a letter or a digit, and have up to 64 of those, spaces and . _ @ + ' -")
	case isReserved:
		return refuse(Invalid, "name", "it stands for a token in the settings or for Tollgate itself, and is no staff token's")
	}
	return nil
}

// Authenticate returns the active staff token with a secret, or the zero record. It reads only
// the copy in memory and takes no lock, so it answers while the database is away.
//
// It looks the hash up in a map. The time that takes can tell of a stored hash at most, not of a token.
func (r *Registry) Authenticate(secret string) (TokenRecord, error) {
	if !strings.HasPrefix(secret, TokenPrefix) {
		return TokenRecord{}, nil
	}
	if !r.Loaded() {
		return TokenRecord{}, errNotLoaded
	}
	token := r.state().token(sha256.Sum256([]byte(secret)))
	if token.Revoked != 0 {
		return TokenRecord{}, nil
	}
	return token, nil
}

// checkActor refuses a change whose staff token has been revoked since its call began.
// Otherwise a caller could hold a request open, and finish it after the revocation.
func (r *Registry) checkActor(ctx context.Context) error {
	if r.state().token(ActorOf(ctx).Token).Revoked != 0 {
		return refuse(Unauthorized, "", "the token has been revoked, so the change was not made")
	}
	return nil
}

// ConfirmActor catches up with the database, and fails if the caller's staff token has been
// revoked. A change checks that itself; call this before a write that is outside one.
func (r *Registry) ConfirmActor(ctx context.Context) error {
	if err := r.Sync(context.WithoutCancel(ctx)); err != nil {
		return notMade(r.options.Database.String(), err)
	}
	return r.checkActor(ctx)
}

// Tokens lists the staff tokens: the active ones by name, and then the revoked ones.
func (r *Registry) Tokens() (Page[Token], error) {
	if err := r.needDatabase(); err != nil {
		return Page[Token]{}, err
	}
	tokens := []Token{}
	for _, record := range r.state().sortedTokens() {
		tokens = append(tokens, record.describe())
	}
	slices.SortStableFunc(tokens, func(a, b Token) int { return cmp.Compare(a.Status, b.Status) })
	return Page[Token]{Items: tokens, Total: len(tokens)}, nil
}

// CreateToken generates a staff token.
func (r *Registry) CreateToken(ctx context.Context, given NewToken) (IssuedToken, error) {
	secret := TokenPrefix + rand.Text()
	record := TokenRecord{
		Digest: sha256.Sum256([]byte(secret)), Name: CleanName(given.Name),
		Role: strings.ToLower(given.Role), CreatedBy: ActorOf(ctx).Name,
	}
	if err := cmp.Or(CheckTokenName(record.Name), r.needDatabase()); err != nil {
		return IssuedToken{}, err
	}
	if !slices.Contains(tokenRoles, record.Role) {
		return IssuedToken{}, refuse(Invalid, "role", "it must be admin, support or read")
	}
	err := r.commit(ctx, func(c *change) error {
		for _, other := range c.state.tokensNamed(record.Name) {
			if other.Revoked == 0 {
				return refuse(Conflict, "name", "an active token has it; revoke that one, or choose another name")
			}
		}
		record.Stamp, record.Created = c.stamp, c.now()
		c.putToken(TokenRecord{}, record)
		return nil
	})
	if err != nil {
		return IssuedToken{}, err
	}
	return IssuedToken{record.describe(), secret}, nil
}

// RevokeToken ends the staff token with a name for good. It is safe to repeat.
// If a restore has left several active tokens with the name, it ends them all.
func (r *Registry) RevokeToken(ctx context.Context, name string) (revoked Token, err error) {
	if err := r.needDatabase(); err != nil {
		return revoked, err
	}
	err = r.commit(ctx, func(c *change) error {
		namesakes := c.state.tokensNamed(CleanName(name))
		if len(namesakes) == 0 {
			return refuse(NotFound, "name", "no staff token has it; the two tokens in the settings are changed there")
		}
		revoked = namesakes[len(namesakes)-1].describe()
		for _, old := range namesakes {
			if old.Revoked == 0 {
				next := old
				next.Stamp, next.Revoked = c.stamp, c.now()
				c.putToken(old, next)
				revoked = next.describe()
			}
		}
		return nil
	})
	return revoked, err
}

// putToken adds a new version of a token to the change, with its audit entry.
func (c *change) putToken(old, next TokenRecord) {
	c.records = append(c.records, &Records{Tokens: []TokenRecord{next}})
	c.events = append(c.events, tokenEntry(old, next))
}

// tokenEntry returns the audit entry of a token's new version. old is zero for a new token.
func tokenEntry(old, next TokenRecord) Event {
	if old.Stamp == 0 {
		return Event{Action: "token.create", Subject: next.Name, After: asJSON(next.describe())}
	}
	return Event{Action: "token.revoke", Subject: next.Name, Before: asJSON(old.describe()), After: asJSON(next.describe())}
}
