package descriptors

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestWildcardsAgreeWithRegexp(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) string {
		letters := make([]byte, dice.IntN(7))
		for i := range letters {
			letters[i] = alphabet[dice.IntN(len(alphabet))]
		}
		return string(letters)
	}
	for range 5000 {
		glob, text := word("ab*"), word("ab")
		want := regexp.MustCompile("^" + strings.ReplaceAll(glob, "*", ".*") + "$").MatchString(text)
		if got := pattern(strings.Split(glob, "*")).matches(text); got != want {
			t.Fatalf("%q on %q is %v", glob, text, got)
		}
	}
}
