package live

import (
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
