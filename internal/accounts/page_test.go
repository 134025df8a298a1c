package accounts

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPagesListEverythingOnceAndInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var ids, listed []string
		for _, n := range random.Perm(random.IntN(30)) {
			ids = append(ids, fmt.Sprint(n))
		}
		for q := (Query{Limit: 1 + random.IntN(8)}); ; {
			p := newPager(q)
			for _, id := range ids {
				p.offer(id)
			}
			page := pageOf(p, func(id string) string { return id })
			if listed, q.After = append(listed, page.Items...), page.Next; page.Next == "" {
				break
			}
		}
		if slices.Sort(ids); !slices.Equal(listed, ids) {
			t.Fatalf("listed %v, want %v", listed, ids)
		}
	}
}
