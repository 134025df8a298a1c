package live

import (
	"database/sql/driver"
	"encoding/hex"
	"errors"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Digest is a key's SHA-256. As text it is hex.
type Digest descriptors.Digest

// ID returns the id of the key.
func (d Digest) ID() string { return descriptors.Digest(d).ID() }

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) error {
	if len(text) == hex.EncodedLen(len(d)) {
		if _, err := hex.Decode(d[:], text); err == nil {
			return nil
		}
	}
	return errors.New("a SHA-256 is 64 hex digits")
}

// Value implements [driver.Valuer].
func (d Digest) Value() (driver.Value, error) { return d[:], nil }

// Scan implements [database/sql.Scanner].
func (d *Digest) Scan(value any) error {
	bytes, _ := value.([]byte)
	if len(bytes) != len(d) {
		return errors.New("a stored sha256 is not 32 bytes")
	}
	*d = Digest(bytes)
	return nil
}
