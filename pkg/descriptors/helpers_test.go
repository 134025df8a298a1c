package descriptors

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func load(t testing.TB, texts ...string) *Rules {
	t.Helper()
	rules, err := tryLoad(texts...)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

// tryLoad calls its sources a.yaml, b.yaml and so on.
func tryLoad(texts ...string) (*Rules, error) {
	var sources []Source
	for i, text := range texts {
		sources = append(sources, Source{Name: fmt.Sprintf("%c.yaml", 'a'+i), Text: []byte(text)})
	}
	return Load(sources...)
}

// request reads descriptors such as "a=x,b=y", in the domain d.
func request(descriptors ...string) *Request {
	r := &Request{Domain: "d"}
	for _, descriptor := range descriptors {
		var d Descriptor
		for entry := range strings.SplitSeq(descriptor, ",") {
			key, value, _ := strings.Cut(entry, "=")
			d.Entries = append(d.Entries, Entry{key, value})
		}
		r.Descriptors = append(r.Descriptors, d)
	}
	return r
}

// reached says what each descriptor gets: the sizes of its limits, or its outcome.
func reached(rules *Rules, r *Request) string { return summary(rules.Plan(r)) }

func summary(plan Plan) string {
	var all []string
	for _, m := range plan.Matches {
		var sizes []string
		for _, charge := range plan.Charges[m.From:m.To] {
			sizes = append(sizes, fmt.Sprint(charge.Limit.Size))
		}
		all = append(all, cmp.Or(strings.Join(sizes, "+"), string(m.Outcome)))
	}
	return strings.Join(all, " ")
}

// daily is a rate_limit that tests tell from others by its size.
func daily(size int) string {
	return fmt.Sprintf("rate_limit: {requests_per_unit: %d, unit: day}", size)
}

// domain makes a file of the domain d from rules in flow style. In them, <N> is a daily limit of N.
func domain(rules ...string) string {
	text := "domain: d\ndescriptors:\n- {" + strings.Join(rules, "}\n- {") + "}\n"
	for size := range 21 {
		text = strings.ReplaceAll(text, fmt.Sprintf("<%d>", size), daily(size))
	}
	return text
}
