package accounts

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// WholeNumber is an integer that JSON may also give in quotes, or as 1000.0 or 1e6, which is
// how billing systems and languages with only floats write one.
type WholeNumber int64

// wholeNumberText allows one or two zeros after a point. With three, 1.000 may mean a thousand.
var wholeNumberText = regexp.MustCompile(`^[-+]?(\d+(\.00?)?|\d+(\.\d+)?[eE]\+?\d{1,2})$`)

// ParseWholeNumber reads a whole number that a float64 holds exactly.
func ParseWholeNumber(text string) (number WholeNumber, ok bool) {
	const largestExact = 1 << 53

	text = strings.TrimSpace(text)
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !wholeNumberText.MatchString(text) {
		return 0, false
	}
	if value <= -largestExact || value >= largestExact {
		return 0, false
	}
	number = WholeNumber(value)
	return number, float64(number) == value
}

// UnmarshalJSON implements [json.Unmarshaler]. It refuses null, which must not pass for 0.
func (n *WholeNumber) UnmarshalJSON(text []byte) error {
	number, ok := ParseWholeNumber(strings.Trim(string(text), `"`))
	if !ok {
		return &json.UnmarshalTypeError{Value: "value", Type: reflect.TypeFor[WholeNumber]()}
	}
	*n = number
	return nil
}
