package descriptors

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// text returns a value as it was spelt, so that 007, 1.10 and no stay so.
func (r *reader) text(f field) string {
	if f.value.Kind != yaml.ScalarNode {
		r.fail(f.value, "%s must be a single value; put it in quotes if it has brackets or a colon", f.name)
	}
	return f.value.Value
}

// literal returns text that requests must match byte for byte.
func (r *reader) literal(f field) string {
	text := r.text(f)
	if !norm.NFC.IsNormalString(text) {
		r.warn(f.value, "%s has an accent saved as a separate character, which clients rarely send; save it as NFC", f.name)
	}
	if text != strings.TrimSpace(text) {
		r.warn(f.value, "%s starts or ends with a space, which a header's value never does", f.name)
	}
	return text
}

// MaxNameBytes bounds the names of accounts, tiers, limits and scopes.
const MaxNameBytes = 256

// ValidName reports whether name can go into a header or a log as it is.
func ValidName(name string) bool {
	return len(name) <= MaxNameBytes && !strings.ContainsFunc(name, unicode.IsControl)
}

func (r *reader) name(f field) string {
	name := norm.NFC.String(strings.TrimSpace(r.text(f)))
	if !ValidName(name) {
		r.fail(f.value, "%s must be one line of at most %d bytes", f.name, MaxNameBytes)
	}
	return name
}

func (r *reader) word(f field) string { return strings.ToLower(strings.TrimSpace(r.text(f))) }

// choice returns the index of the word that the field holds, or -1.
func (r *reader) choice(f field, choices ...string) int {
	word := r.word(f)
	i := slices.Index(choices, word)
	if i < 0 && f.value.Kind == yaml.ScalarNode {
		r.fail(f.value, "unknown %s %q%s", f.name, f.value.Value, suggest.Hint(word, choices))
	}
	return i
}

func (r *reader) flag(f field) bool {
	value, ok := plaintext.ParseBool(r.word(f))
	if !ok {
		r.fail(f.value, "%s must be true or false, not %q", f.name, f.value.Value)
	}
	return value
}

var (
	decimal = regexp.MustCompile(`^\+?(\d[\d_]*\.?\d*|\.\d+)(e[-+]?\d+)?$`)
	// thousandOrOne is a number that half the world reads as a thousand.
	thousandOrOne = regexp.MustCompile(`^[1-9]\d{0,2}\.000$`)
)

// number reads a decimal that is not negative. Past float64 it is infinite.
func number(text string) (float64, bool) {
	if !decimal.MatchString(text) {
		return 0, false
	}
	value, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return value, true
}

// count reads a whole number, however YAML or a spreadsheet spells it.
func (r *reader) count(f field, least, most uint64) uint64 {
	text := r.word(f)
	// Base 0 takes 1_000, 0x10 and 010, as YAML 1.1 does.
	whole, err := strconv.ParseUint(text, 0, 64)
	value, ok := float64(whole), err == nil
	if !ok {
		value, ok = number(text)
	} else if text[0] == '0' {
		if plain, isDecimal := number(text); isDecimal && plain != value {
			report := r.fail
			if slices.Contains(importedKeys, f.name) {
				report = r.warn
			}
			report(f.value, "%s %s is octal for %v; drop the leading zero if you mean %v", f.name, text, value, plain)
		}
	}
	switch {
	case !ok || value != math.Trunc(value) || value < float64(least) || value > float64(most):
		r.fail(f.value, "%s must be a whole number from %d to %d, not %q", f.name, least, most, f.value.Value)
		return least
	case err != nil:
		r.checkUnambiguous(f, text)
	}
	return uint64(value)
}

func (r *reader) checkUnambiguous(f field, text string) {
	if thousandOrOne.MatchString(text) {
		whole, _, _ := strings.Cut(text, ".")
		r.fail(f.value, "%s %s could be %s or %s000; write one of those", f.name, text, whole, whole)
	}
}

var unitNames = []string{"second", "minute", "hour", "day", "week", "month", "year"}

var unitShorthands = map[string]string{"s": "second", "sec": "second", "min": "minute", "h": "hour", "d": "day"}

// rate reads a number a second, or a number and a unit such as 6/minute.
func (r *reader) rate(f field) float64 {
	amount, per, hasUnit := strings.Cut(r.word(f), "/")
	amount, per = strings.TrimSpace(amount), strings.TrimSpace(per)
	value, ok := number(amount)
	if !ok {
		r.fail(f.value, `%s must be a number a second, such as 0.5, or a rate such as "30/minute", not %q`, f.name, f.value.Value)
		return 1
	}
	r.checkUnambiguous(f, amount)
	if hasUnit {
		name, isShort := unitShorthands[per]
		if !isShort {
			name = strings.TrimSuffix(per, "s")
		}
		unit := slices.Index(unitNames, name)
		if unit < 0 {
			r.fail(f.value, "unknown unit %q in %s%s", per, f.name, suggest.Hint(per, unitNames))
			return 1
		}
		value /= ratelimit.Unit(unit + 1).Duration().Seconds()
	}
	if value < ratelimit.MinPerSecond || value > ratelimit.MaxPerSecond {
		r.fail(f.value, "%s must be from %g to %g a second, not %q",
			f.name, ratelimit.MinPerSecond, ratelimit.MaxPerSecond, f.value.Value)
	}
	return value
}

func (r *reader) duration(f field, most time.Duration) time.Duration {
	value, err := time.ParseDuration(strings.ReplaceAll(r.word(f), " ", ""))
	if err != nil || value < 0 || value > most {
		r.fail(f.value, "%s must be a time such as 500ms or 2s, up to %v, not %q", f.name, most, f.value.Value)
	}
	return value
}

// object reads free-form metadata.
func (r *reader) object(n *yaml.Node) *structpb.Struct {
	object := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for _, f := range r.pairs(n, "metadata") {
		if !f.merged || object.Fields[f.name] == nil {
			object.Fields[f.name] = r.anyValue(f.value)
		}
	}
	return object
}

func (r *reader) anyValue(n *yaml.Node) *structpb.Value {
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.MappingNode:
		return structpb.NewStructValue(r.object(n))
	case n.Kind == yaml.SequenceNode:
		list := &structpb.ListValue{}
		for _, item := range oneOrMany(n) {
			list.Values = append(list.Values, r.anyValue(item))
		}
		return structpb.NewListValue(list)
	case tag == "!!null":
		return structpb.NewNullValue()
	case tag == "!!bool":
		return structpb.NewBoolValue(strings.EqualFold(n.Value, "true"))
	case tag == "!!int" || tag == "!!float":
		var value float64
		if err := n.Decode(&value); err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			r.fail(n, "a number in metadata must be finite")
		}
		return structpb.NewNumberValue(value)
	}
	return structpb.NewStringValue(n.Value)
}
