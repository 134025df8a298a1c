package receipt

import (
	"net/http"
	"strconv"
)

// A receipt has a number for each thing that may be settled only once: first the
// request's end, and then the cost of each part. Settling one marks its number in the store.

// numbersPerKey is how many of a run's numbers share a key in the store. A receipt's
// all go by its first, so that one call both marks some and reads the others.
const numbersPerKey = 4096

func (r *Receipt) endMark() uint16 { return uint16(r.number % numbersPerKey) }

func (r *Receipt) costMark(part int) uint16 { return r.endMark() + 1 + uint16(part) }

// Marks returns what a report must mark in the store before it changes any usage.
// There are no numbers if the report says nothing that the receipt waits for.
func (r *Receipt) Marks(report *Report) (key string, numbers []uint16) {
	if report.Ended {
		numbers = append(numbers, r.endMark())
	}
	for i := range r.parts {
		if r.parts[i].replacesReserve(report) {
			numbers = append(numbers, r.costMark(i))
		}
	}
	return "{" + strconv.FormatUint(r.run, 36) + "." + strconv.FormatUint(r.number/numbersPerKey, 36) + "}r", numbers
}

// replacesReserve reports whether the part has a reserve that the report does not simply leave
// as it is. One that it leaves is not marked, so a cost that comes in a later call still counts.
func (p *part) replacesReserve(report *Report) bool {
	_, hasCost := report.costIn(p.scope)
	givesBack := report.Status >= http.StatusBadRequest || p.refundOn.Has(report.Status)
	return p.reported && (hasCost || givesBack)
}
