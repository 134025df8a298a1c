package storetest

import (
	"math"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

var markTests = map[string]func(*client){
	"a call finds the marks that were set before it": func(c *client) {
		c.mark("a", []uint16{9, 0}, nil)
		c.mark("a", []uint16{9, math.MaxUint16}, []uint16{0, 9})
		c.mark("a", []uint16{8}, []uint16{0, 9, math.MaxUint16})
		c.mark("b", []uint16{9}, nil)
	},
	"marks are forgotten a while after the last of their key": func(c *client) {
		c.mark("a", []uint16{1}, nil)
		c.clock.Advance(ratelimit.MarkLife - time.Second)
		c.mark("a", []uint16{2}, []uint16{1})
		c.clock.Advance(ratelimit.MarkLife - time.Second)
		c.mark("a", []uint16{3}, []uint16{1, 2})
		c.clock.Advance(ratelimit.MarkLife + time.Second)
		c.mark("a", []uint16{4}, nil)
		c.mark("a", []uint16{4}, []uint16{4})
	},
}

// mark marks numbers, and checks all that were marked before.
func (c *client) mark(key string, numbers, want []uint16) {
	c.t.Helper()
	before, err := c.store.Mark(c.t.Context(), "{"+key+"}", numbers)
	var got []uint16
	for number := range math.MaxUint16 + 1 {
		if before.Has(uint16(number)) {
			got = append(got, uint16(number))
		}
	}
	if err != nil || !slices.Equal(got, want) {
		c.t.Fatalf("marking %v found %v and the error %v, want %v", numbers, got, err, want)
	}
}
