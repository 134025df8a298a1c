package live

import (
	"maps"
	"sync/atomic"
)

// copiedMap is a map that is read with no lock, because each write replaces it. It suits a few
// items that seldom change. The zero value is empty, and there must be one writer at a time.
type copiedMap[K comparable, V any] struct{ current atomic.Pointer[map[K]V] }

// items returns the map as it is now. The caller must not change it.
func (m *copiedMap[K, V]) items() map[K]V {
	if current := m.current.Load(); current != nil {
		return *current
	}
	return nil
}

func (m *copiedMap[K, V]) put(key K, value V) {
	next := maps.Clone(m.items())
	put(&next, key, value)
	m.current.Store(&next)
}

// put sets an item of a map, which it makes if it is nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
