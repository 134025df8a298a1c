package descriptors

import (
	"crypto/sha256"
	"encoding/hex"
)

// Digest is the SHA-256 of an API key, which is all that is kept of one.
type Digest [sha256.Size]byte

// DigestOf hashes a key. A leading "Bearer " is no part of it.
func DigestOf(key string) Digest {
	_, key = cutBearer(key)
	// The buffer stays on the stack, so a key of usual length costs no allocation.
	return sha256.Sum256(append(make([]byte, 0, 128), key...))
}

// ID is a short name for the key that gives nothing away.
func (d Digest) ID() string { return hex.EncodeToString(d[:8]) }
