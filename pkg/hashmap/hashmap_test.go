package hashmap

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestAMapAgreesWithGosWhileItGrowsAndShrinks(t *testing.T) {
	for name, keyOf := range map[string]func(n int) Key{
		"spread":         KeyOf[int],
		"siblings":       func(n int) Key { return KeyOf(n / 4).Sibling(uint32(n % 4)) },
		"all at the end": func(n int) Key { return Key{order: ^uint32(2 * (n % 100)), other: uint32(n)} },
	} {
		var m Map[int]
		want, dice := map[Key]int{}, rand.New(rand.NewPCG(1, 2))
		for _, percentAdded := range []int{90, 50, 3, 70, 0} {
			for step := range 5000 {
				key := keyOf(dice.IntN(1000))
				if value := m.Find(key); (value != nil) != (want[key] != 0) || value != nil && *value != want[key] {
					t.Fatalf("%s: found %v, want %d", name, value, want[key])
				}
				if dice.IntN(100) < percentAdded {
					*m.Ensure(key) += step + 1
					want[key] += step + 1
				} else {
					m.Delete(key)
					delete(want, key)
				}
			}
			got := map[Key]int{}
			for key, value := range m.From(keyOf(percentAdded)) {
				got[key] += *value
			}
			if m.Len() != len(want) || !maps.Equal(got, want) {
				t.Fatalf("%s: it has %d values and yields %d, want %d", name, m.Len(), len(got), len(want))
			}
			if m.homes > leastHomes+100*m.Len()/leastPercent {
				t.Errorf("%s: %d values have %d slots", name, m.Len(), m.homes)
			}
		}
	}
}
