package descriptors

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
)

// A charge's key is "{owner}name". The owner says whose usage it is, and is the
// hash tag that keeps one descriptor's limits in one Redis Cluster slot. The
// name says which of the owner's usages; see [storage]. Both are a stored format.

// owner is the start of a hash of a domain and entries: long enough that nobody
// can aim at another's, and short enough for Redis's 32-byte allocation.
type owner [15]byte

// identity is what an owner is hashed from. Each piece is tagged and
// length-prefixed, so no two clients can spell the same one.
type identity []byte

const (
	domainPiece  = 'd'
	keyPiece     = 'k'
	valuePiece   = 'v'
	patternPiece = '*'
	accountPiece = 'a'
	// strangerPiece is the digest of a key that is on a default tier.
	strangerPiece = 's'
)

func (id identity) with(tag byte, text string) identity {
	return append(binary.AppendUvarint(append(id, tag), uint64(len(text))), text...)
}

func (id identity) owner() owner {
	sum := sha256.Sum256(id)
	return owner(sum[:len(owner{})])
}

// withHolder adds whoever holds the match's API key.
func (id identity) withHolder(m *Match) identity {
	if m.Account == "" {
		return id.with(strangerPiece, string(m.digest[:]))
	}
	return id.with(accountPiece, m.Account)
}

// ownerOf returns whose usage a descriptor spends, given the rules that it passed.
func (d *Domain) ownerOf(entries []Entry, path []hop, m *Match) owner {
	id := make(identity, 0, 256).with(domainPiece, d.Name)
	if m.Rule != nil && m.Rule.TierFrom == FromAPIKeys {
		// However the key came, and whichever of the account's keys it is.
		return id.withHolder(m).owner()
	}
	tiered := m.Rule != nil && m.Rule.TierFrom == FromDescriptor
	for i, entry := range entries {
		at := hop{rule: &unmatched}
		if i < len(path) {
			at = path[i]
		}
		switch rule := at.rule; {
		case tiered && len(entries) == 1: // nothing else tells the tiers' clients apart
			id = id.with(keyPiece, entry.Key).with(valuePiece, fold(m.Tier))
		case tiered && entry.Key == tierKey:
		case rule.TierFrom == FromAPIKeys:
			id = id.withHolder(m)
		case rule.Shared:
			id = id.with(keyPiece, entry.Key).with(patternPiece, rule.pathID)
		case d.keyEntries[entry.Key]:
			id = id.with(keyPiece, entry.Key).with(valuePiece, respelt(entry.Value, rule))
		default:
			id = id.with(keyPiece, entry.Key).with(valuePiece, at.counted(entry))
		}
	}
	return id.owner()
}

// unmatched stands in past the end of the tree, which an override can reach.
var unmatched Rule

// counted returns the value by which the hop's rule tells clients apart.
func (h hop) counted(e Entry) string {
	switch {
	case h.rule.ipv6Prefix > 0:
		return network(e.Value, max(h.rule.ipv6Prefix, h.rangeBits))
	case h.rule == &unmatched && e.Key == AddressKey:
		return network(e.Value, defaultIPv6Prefix)
	}
	return canonical(e)
}

func (o *owner) key(l *Limit, shadow bool) string {
	key := append(make([]byte, 0, 64), '{')
	key = append(base64.RawURLEncoding.AppendEncode(key, o[:]), '}')
	if shadow {
		key = append(key, '~')
	}
	return string(append(key, l.usageName...))
}
