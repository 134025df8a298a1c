package live

import (
	"fmt"
	"math"
	"time"
)

// Stamp is when a record was last written, in microseconds since the Unix epoch.
// It is 0 for a record that is not stored.
type Stamp int64

// Time returns the stamp as a time in UTC.
func (s Stamp) Time() time.Time { return time.UnixMicro(int64(s)).UTC() }

// Valid reports whether a record can have been stored with the stamp.
func (s Stamp) Valid() bool { return s > 0 && SecondsOf(s.Time()).FitsMemory() }

// Seconds is a time since the Unix epoch, or 0 for none.
type Seconds int64

// EndOfTime is the last second that JSON can spell.
var EndOfTime = SecondsOf(time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC))

// SecondsOf returns a time in whole seconds. Only the zero time gives 0.
func SecondsOf(t time.Time) Seconds {
	if t.IsZero() {
		return 0
	}
	return Seconds(max(1, t.Unix()))
}

// Time returns the time in UTC, or the zero time for none.
func (s Seconds) Time() time.Time {
	if s == 0 {
		return time.Time{}
	}
	return time.Unix(int64(s), 0).UTC()
}

// Passed reports whether there is a time and it has come.
func (s Seconds) Passed(now Seconds) bool { return s != 0 && s <= now }

// Valid reports whether the time is none, or one that JSON can spell.
func (s Seconds) Valid() bool { return s >= 0 && s <= EndOfTime }

// FitsMemory reports whether a time of creation or revocation fits the 32 bits that it has in the copy.
func (s Seconds) FitsMemory() bool { return s >= 0 && s <= math.MaxUint32 }

const day = Seconds(24 * 60 * 60)

// Scan implements [database/sql.Scanner]. Without it, reading goes by reflection, and a first load takes longer.
func (s *Stamp) Scan(value any) error { return scanTime(s, value) }

// Scan is as for a [Stamp].
func (s *Seconds) Scan(value any) error { return scanTime(s, value) }

func scanTime[T Stamp | Seconds](into *T, value any) error {
	number, isWhole := value.(int64)
	if !isWhole {
		return fmt.Errorf("a stored time is a %T, and not a whole number", value)
	}
	*into = T(number)
	return nil
}
