// Package suggest finds the word that someone probably meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxListed is the most choices that a hint lists.
const maxListed = 20

// Closest returns the choice that is the fewest edits from word, in any letter
// case, or "" if none is near. Of several that are equally near, it returns the first.
func Closest(word string, choices []string) string {
	best, maxDistance := "", editsAllowed(word)
	word = strings.ToLower(word)
	for _, choice := range choices {
		lengthDifference := max(len(word)-len(choice), len(choice)-len(word))
		if lengthDifference > maxDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(word, strings.ToLower(choice))
		if distance <= maxDistance {
			best = choice
			maxDistance = distance - 1 // a later choice must be nearer
		}
	}
	return best
}

// editsAllowed returns how far a word may be from what was meant. Two swapped
// letters count as two edits, so all but the shortest words may have two.
func editsAllowed(word string) int {
	switch {
	case len(word) < 3:
		return 1
	case len(word) < 11:
		return 2
	default:
		return 3
	}
}

// Hint returns the end of a message about a wrong word: the nearest choice, or
// else all of them if they are few.
func Hint(word string, choices []string) string {
	if closest := Closest(word, choices); closest != "" {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	if len(choices) == 0 || len(choices) > maxListed {
		return ""
	}
	return "; choose from " + strings.Join(choices, ", ")
}
