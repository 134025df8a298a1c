package redisstore

// keySets sorts a batch's keys into the smallest sets such that all keys of a call are in one. The calls
// of one set cannot affect those of another, so the script can decide each set by a path of its own.
//
// It is a union-find forest: at each key's index it has that of another key of the set, or its own.
type keySets []uint16

// add adds the next key, in a set of its own.
func (s *keySets) add() { *s = append(*s, uint16(len(*s))) }

// of returns the number of a key's set.
func (s keySets) of(key uint16) uint16 {
	for s[key] != key {
		s[key] = s[s[key]]
		key = s[key]
	}
	return key
}

// join makes the sets of two keys one.
func (s keySets) join(key, other uint16) { s[s.of(other)] = s.of(key) }

// appendTo appends the number of each key's set.
func (s keySets) appendTo(b []byte) []byte {
	for key := range s {
		b = appendNumbers(b, s.of(uint16(key)))
	}
	return b
}
