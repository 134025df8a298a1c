package model

import (
	"encoding/binary"
	"fmt"
	"iter"
	"sort"
	"strings"
	"time"
)

const (
	// ExpiryRetention is how long a store remembers credit after its expiry, for the requests that were open then.
	ExpiryRetention = Time(25 * time.Hour / time.Microsecond)
	// MaxExpiries is how many expiries a store remembers of one owner. It keeps the latest.
	MaxExpiries = 24
)

// ByExpiry has a [Counter] for each time at which some credit expires. It is a value, which
// can be copied and compared, and its methods return a new one. The zero value is empty.
type ByExpiry struct {
	// items are in the order of their times. Each is the time and the counter's four numbers.
	items string
}

const (
	expiryNumberBytes = 7
	expiryItemBytes   = 5 * expiryNumberBytes
)

// Stored returns the form in which a store keeps the counters.
func Stored(b ByExpiry) string { return b.items }

// ReadStored returns the counters of a stored form, up to the first that is cut short.
func ReadStored(stored string) ByExpiry {
	return ByExpiry{stored[:len(stored)/expiryItemBytes*expiryItemBytes]}
}

// Len returns how many expiries there are.
func (b ByExpiry) Len() int { return len(b.items) / expiryItemBytes }

// number returns the nth number of the item with an index.
func (b ByExpiry) number(index, n int) int64 {
	var digits [8]byte
	copy(digits[8-expiryNumberBytes:], b.items[index*expiryItemBytes+n*expiryNumberBytes:])
	return int64(binary.BigEndian.Uint64(digits[:]))
}

func (b ByExpiry) expiry(index int) Time { return Time(b.number(index, 0)) }

func (b ByExpiry) counter(index int) Counter {
	return Counter{b.number(index, 1), b.number(index, 2), b.number(index, 3), b.number(index, 4)}
}

// search returns the index of the first expiry after a time.
func (b ByExpiry) search(t Time) int {
	return sort.Search(b.Len(), func(i int) bool { return b.expiry(i) > t })
}

// All yields each expiry with its counter, the soonest first.
func (b ByExpiry) All() iter.Seq2[Time, Counter] {
	return func(yield func(Time, Counter) bool) {
		for i := range b.Len() {
			if !yield(b.expiry(i), b.counter(i)) {
				return
			}
		}
	}
}

// Of returns the counter of an expiry, which is empty if there is none.
func (b ByExpiry) Of(expiry Time) Counter {
	if i := b.search(expiry - 1); i < b.Len() && b.expiry(i) == expiry {
		return b.counter(i)
	}
	return Counter{}
}

// With returns the counters with another for one expiry. An empty one is left out.
func (b ByExpiry) With(expiry Time, c Counter) ByExpiry {
	if b.Of(expiry) == c {
		return b
	}
	item := make([]byte, 0, expiryItemBytes)
	if c != (Counter{}) {
		for _, number := range [...]int64{int64(expiry), c.Added, c.Returned, c.AddedApart, c.ReturnedApart} {
			var digits [8]byte
			binary.BigEndian.PutUint64(digits[:], uint64(number))
			item = append(item, digits[8-expiryNumberBytes:]...)
		}
	}
	return ByExpiry{b.items[:b.search(expiry-1)*expiryItemBytes] + string(item) + b.After(expiry).items}
}

// After returns the counters of the credit that has not expired at a time.
func (b ByExpiry) After(t Time) ByExpiry { return ByExpiry{b.items[b.search(t)*expiryItemBytes:]} }

// Until returns the counters of the credit that has expired at a time.
func (b ByExpiry) Until(t Time) ByExpiry { return ByExpiry{b.items[:b.search(t)*expiryItemBytes]} }

// Remembered returns the counters that a store keeps at a time.
func (b ByExpiry) Remembered(now Time) ByExpiry {
	if b.items == "" {
		return b
	}
	latest := ByExpiry{b.items[max(0, b.Len()-MaxExpiries)*expiryItemBytes:]}
	return latest.After(now - ExpiryRetention)
}

// Total returns the sum of the counters.
func (b ByExpiry) Total() (total Counter) {
	for _, c := range b.All() {
		total.Add(c.Added, c.Returned, false)
		total.Add(c.AddedApart, c.ReturnedApart, true)
	}
	return total
}

// Merge returns the larger of each number.
func (b ByExpiry) Merge(other ByExpiry) ByExpiry {
	for expiry, c := range other.All() {
		b = b.With(expiry, b.Of(expiry).Merge(c))
	}
	return b
}

// Plus returns the counters with what those of an [Entry] added and returned.
func (b ByExpiry) Plus(entry ByExpiry, apart bool) ByExpiry {
	for expiry, c := range entry.All() {
		sum := b.Of(expiry)
		sum.Add(c.Added, c.Returned, apart)
		b = b.With(expiry, sum)
	}
	return b
}

// String writes each expiry with its counter.
func (b ByExpiry) String() string {
	var items []string
	for expiry, c := range b.All() {
		items = append(items, fmt.Sprintf("%s:%v", time.UnixMicro(int64(expiry)).UTC().Format(time.RFC3339), c))
	}
	return "[" + strings.Join(items, " ") + "]"
}

// drawable returns the credit that expires and that a cost may draw on at a time.
func (t *Terms) drawable(now Time) ByExpiry {
	if t.AdmittedAt == 0 {
		return t.Expiring.After(now)
	}
	return t.Expiring.After(max(t.AdmittedAt, now-ExpiryRetention))
}

// unspent returns what is left of the credit that was granted with an expiry.
func (c *Counts) unspent(expiry Time, granted Counter) int64 {
	return max(0, granted.Net()-c.Drawn.Of(expiry).Net())
}

// creditLeft returns the credit that a cost may draw on. A debt takes nothing from credit that expires.
func (t *Terms) creditLeft(counts *Counts, now Time) int64 {
	left := max(0, t.Granted-counts.Spent.Net())
	for expiry, granted := range t.drawable(now).All() {
		left = min(left+counts.unspent(expiry, granted), MaxWindowSize)
	}
	return left
}

// Draw returns how much of a cost's credit comes from each expiry. The rest is credit that never expires.
func (t *Terms) Draw(credit int64, counts *Counts, now Time) (drawn ByExpiry) {
	for expiry, granted := range t.drawable(now).All() {
		taken := min(credit, counts.unspent(expiry, granted))
		drawn, credit = drawn.With(expiry, Counter{Added: taken}), credit-taken
	}
	return drawn
}

// NextExpiry returns that of the credit which is spent next, and false if no credit that expires is left.
func (t *Terms) NextExpiry(counts *Counts, now Time) (Time, bool) {
	for expiry, granted := range t.drawable(now).All() {
		if counts.unspent(expiry, granted) > 0 {
			return expiry, true
		}
	}
	return 0, false
}
