package step

import "github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"

// marks is the usage of a Once limit.
type marks struct {
	// until is when all the marks are forgotten.
	until model.Time
	// bits has a bit for each mark up to the highest that was spent. Mark 0 is the lowest bit of the first byte.
	bits []byte
	// requested holds the request's charges so far. It is not stored.
	requested []requestedAmount
}

// level returns 1 if a mark is spent, and otherwise 0.
func (u *marks) level(mark uint16, now model.Time) model.Amount {
	at := int(mark / 8)
	if now >= u.until || at >= len(u.bits) {
		return 0
	}
	return model.Amount(u.bits[at] >> (mark % 8) & 1)
}

// set records whether the charge's mark is spent.
func (u *marks) set(c *model.Charge, spent bool, now model.Time) {
	if now >= u.until {
		u.bits = nil
	}
	u.until = max(u.until, now+Micros(c.Limit.Lease))
	at, bit := int(c.Mark/8), byte(1)<<(c.Mark%8)
	u.bits = append(u.bits, make([]byte, max(0, at+1-len(u.bits)))...)
	if spent {
		u.bits[at] |= bit
	} else {
		u.bits[at] &^= bit
	}
}

// encodeMarks writes until, and then the bits.
func encodeMarks(u *marks) model.Usage {
	return model.Usage(string(appendNumber(make([]byte, 0, numberBytes), u.until, numberBytes)) + string(u.bits))
}

func decodeMarks(usage model.Usage) *marks {
	if len(usage) < numberBytes {
		return &marks{}
	}
	r := reader(usage)
	until := r.time()
	return &marks{until: until, bits: []byte(r)}
}
