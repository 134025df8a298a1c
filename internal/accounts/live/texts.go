package live

import (
	"encoding/binary"
	"unsafe"
)

// texts keeps many short texts in a few blocks, each with its length before it. Like
// a [list], it is read with no lock while one goroutine adds to it.
type texts struct {
	blocks list[[]byte]
	// used is how much of the last block is taken.
	used int
}

// textPlace is where [texts] has one. Unlike a string, it is no pointer.
type textPlace struct{ block, offset uint16 }

const blockBytes = 1 << 16

// add keeps a copy of a text.
func (t *texts) add(text string) textPlace {
	most := binary.MaxVarintLen64 + len(text)
	if t.blocks.count == 0 || t.used+most > blockBytes {
		block, _ := t.blocks.add()
		*block, t.used = make([]byte, max(blockBytes, most)), 0
	}
	place, block := textPlace{block: uint16(t.blocks.count), offset: uint16(t.used)}, *t.blocks.at(t.blocks.count)
	t.used += binary.PutUvarint(block[t.used:], uint64(len(text)))
	t.used += copy(block[t.used:], text)
	return place
}

// at returns a text. It shares the block's memory, which is safe because that is never written again.
func (t *texts) at(place textPlace) string {
	stored := (*t.blocks.at(uint32(place.block)))[place.offset:]
	length, lengthBytes := binary.Uvarint(stored)
	return unsafe.String(unsafe.SliceData(stored[lengthBytes:]), length)
}
