package live

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAHashTableIsReadWhileItGrows(t *testing.T) {
	const rows = 10 * pageRows
	var numbers hashTable[int, struct{}]
	var added atomic.Int64
	var reader sync.WaitGroup
	reader.Go(func() {
		for count := int64(0); count < rows; count = added.Load() {
			if count == 0 {
				continue
			}
			if _, number := numbers.find(int(count / 2)); int64(number) != count/2+1 {
				t.Errorf("key %d is in row %d", count/2, number)
				return
			}
		}
	})
	for i := range rows {
		numbers.ensure(i)
		added.Store(int64(i))
	}
	added.Store(rows)
	reader.Wait()
}

func TestTextsOfAnyLengthComeBackWhole(t *testing.T) {
	var all texts
	want := map[textPlace]string{}
	for i, length := range slices.Repeat([]int{0, 1, 200, blockBytes - 230, 7, blockBytes - 10, 0, 3 * blockBytes, 12}, 3) {
		text := strings.Repeat(string(rune('A'+i)), length)
		want[all.add(text)] = text
	}
	for place, text := range want {
		if got := all.at(place); got != text {
			t.Errorf("%v has %d bytes, which are not the %d that were added", place, len(got), len(text))
		}
	}
}
