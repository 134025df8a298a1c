package descriptors_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
)

func load(t testing.TB, texts ...string) *descriptors.Rules {
	t.Helper()
	rules, err := tryLoad(texts...)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

// tryLoad calls its sources a.yaml, b.yaml and so on.
func tryLoad(texts ...string) (*descriptors.Rules, error) {
	var sources []ruleyaml.Source
	for i, text := range texts {
		sources = append(sources, ruleyaml.Source{Name: fmt.Sprintf("%c.yaml", 'a'+i), Text: []byte(text)})
	}
	return ruleyaml.Load(sources...)
}

// request reads descriptors such as "a=x,b=y", in the domain d.
func request(texts ...string) *descriptors.Request {
	r := &descriptors.Request{Domain: "d"}
	for _, descriptor := range texts {
		var d descriptors.Descriptor
		for entry := range strings.SplitSeq(descriptor, ",") {
			key, value, _ := strings.Cut(entry, "=")
			d.Entries = append(d.Entries, descriptors.Entry{Key: key, Value: value})
		}
		r.Descriptors = append(r.Descriptors, d)
	}
	return r
}

// reached says what each descriptor gets: the sizes of its limits, or its outcome.
func reached(rules *descriptors.Rules, r *descriptors.Request) string {
	return summary(rules.Plan(r, nil, nil))
}

func summary(plan *descriptors.Plan) string {
	var all []string
	for _, m := range plan.Matches {
		var sizes []string
		for _, check := range m.Checks {
			sizes = append(sizes, fmt.Sprint(check.Charge.Limit.Size))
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
