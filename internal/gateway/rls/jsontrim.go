package rls

import "github.com/tollgate-rls/tollgate/pkg/descriptors"

// smallJSONBytes is the size up to which a request is cheap to build, whatever it holds.
const smallJSONBytes = 64 << 10

// The number of brackets and braces that are open inside each of a request's lists.
const (
	descriptorsDepth = 2
	entriesDepth     = 4
)

// blankExcess overwrites with spaces the descriptors and entries of a JSON
// request that [decodeRequest] would drop. protojson builds all that it reads,
// at over a hundred bytes for each "{}". What is left is still too large, so it
// gets the same refusal, and an error in it keeps its column. This only counts
// brackets and commas: whether the text is valid is for protojson to say.
func blankExcess(text []byte) {
	var (
		depth             int
		inString, escaped bool
		// commas counts the separators in the list that is open at each depth.
		commas [entriesDepth + 1]int
		// entryCommas counts those in all lists of entries together.
		entryCommas int
		// fullDepth is the depth of the list whose rest is being blanked, or 0.
		fullDepth int
	)
	mostItems := [len(commas)]int{descriptorsDepth: descriptors.MaxDescriptors, entriesDepth: descriptors.MaxEntries}
	for i, c := range text {
		inList := depth == descriptorsDepth || depth == entriesDepth
		isCounting := inList && fullDepth == 0
		switch {
		case escaped:
			escaped = false
		case inString:
			escaped = c == '\\'
			inString = c != '"'
		case c == '"':
			inString = true
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if inList {
				commas[depth] = 0
			}
			if depth == fullDepth {
				fullDepth = 0
			}
			depth--
		case c == ',' && isCounting:
			commas[depth]++
			if depth == entriesDepth {
				entryCommas++
			}
			listIsFull := commas[depth] > mostItems[depth]
			requestIsFull := entryCommas > descriptors.MaxRequestEntries
			if listIsFull || requestIsFull {
				fullDepth = depth
			}
		}
		if fullDepth != 0 && c != '\n' {
			text[i] = ' '
		}
	}
}
