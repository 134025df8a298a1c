// Package suggest finds the word that someone probably meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the first of the nearest choices, or "" if none is near word.
func Closest(word string, choices []string) string {
	// Two swapped letters are two edits, which any word of three may have.
	best, limit := "", 1+min((len(word)+5)/8, 2)
	word = strings.ToLower(word)
	for _, choice := range choices {
		if max(len(word)-len(choice), len(choice)-len(word)) > limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(choice)); distance <= limit {
			best, limit = choice, distance-1
		}
	}
	return best
}

// Hint returns the end of a message about a wrong word: the nearest choice, or
// else all of them if they are few.
func Hint(word string, choices []string) string {
	if closest := Closest(word, choices); closest != "" {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	if len(choices) == 0 || len(choices) > 20 {
		return ""
	}
	return "; choose from " + strings.Join(choices, ", ")
}
