package descriptors_test

import (
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

func TestHowAUsageIsShared(t *testing.T) {
	rules := load(t, tiered, domain(
		"key: user, <1>", "key: plan, value: all, <1>",
		"key: file, value: a/*, share_threshold: true, <1>, descriptors: [{key: user, <1>}]",
	))
	for descriptor, want := range map[string]descriptors.Sharing{
		"user=ann":                   descriptors.NotShared,
		"user=2001:db8::/32":         descriptors.NotShared,
		"api_key=invented":           descriptors.NotShared,
		"trial_key=invented":         descriptors.NotShared,
		"tier=free,user=u":           descriptors.NotShared,
		"remote_address=192.0.2.1":   descriptors.NotShared,
		"remote_address=2001:db8::1": descriptors.SharedByNetwork,
		"api_key=f1":                 descriptors.SharedByAccount,
		"api_key=f1,path=/":          descriptors.SharedByAccount,
		"plan=all":                   descriptors.SharedByRule,
		"file=a/1":                   descriptors.SharedByRule,
		"file=a/1,user=ann":          descriptors.SharedByValues,
	} {
		asked := request(descriptor)
		plan, entries := rules.Plan(asked, nil, nil), asked.Descriptors[0].Entries
		m := &plan.Matches[0]
		if got := descriptors.SharingOf(m, entries, plan.Domain.Path(entries, m)); got != want {
			t.Errorf("%s is shared as %d, want %d", descriptor, got, want)
		}
	}
}
