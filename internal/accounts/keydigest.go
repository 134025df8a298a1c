package accounts

import (
	"fmt"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// The bounds of a key that was issued elsewhere.
const (
	MinKeyLength = 16
	MaxKeyBytes  = 4096
)

// DigestOfKey returns the hash of a key that was issued elsewhere, unless the key is unfit for use.
func DigestOfKey(key string) (live.Digest, error) {
	key = strings.TrimSpace(key)
	bare := key
	if scheme, rest, found := strings.Cut(key, " "); found && strings.EqualFold(scheme, "bearer") {
		bare = strings.TrimSpace(rest)
	}
	if err := checkKey(bare); err != nil {
		return live.Digest{}, err
	}
	return live.Digest(descriptors.DigestOf(key)), nil
}

// checkKey refuses what would become a key that anyone could guess, or that nobody could send.
func checkKey(key string) error {
	const orHash = "; if it really is the key, give its sha256 instead"
	unsendable := func(r rune) bool { return r <= ' ' || r > '~' }
	switch {
	case len(key) > MaxKeyBytes:
		return apierror.New(apierror.Invalid, "key", fmt.Sprintf("it has more than %d characters", MaxKeyBytes))
	case isMasked(key):
		return apierror.New(apierror.Invalid, "key", "it is masked, or a placeholder"+orHash)
	case strings.ContainsFunc(key, unsendable):
		return apierror.New(apierror.Invalid, "key", "it must be ASCII characters, with no spaces")
	case passwordHash.MatchString(key):
		return apierror.New(apierror.Invalid, "key", "it is a salted hash, which no request can match; give the key or its SHA-256")
	case len(key) < MinKeyLength:
		return apierror.New(apierror.Invalid, "key", fmt.Sprintf("it has fewer than %d characters, so it could be guessed", MinKeyLength)+orHash)
	}
	return nil
}

// ParseDigest reads a key's SHA-256 in hex. It refuses the hash of an empty key.
func ParseDigest(text string) (sum live.Digest, err error) {
	if err := sum.UnmarshalText([]byte(strings.TrimSpace(text))); err != nil {
		return sum, apierror.New(apierror.Invalid, "sha256", err.Error())
	}
	if emptyDigests[sum] {
		return sum, apierror.New(apierror.Invalid, "sha256", "it is the hash of an empty key, or of a marker for one")
	}
	return sum, nil
}
