package accounts

import (
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestASearchFindsTheRangeThatAClientIsIn(t *testing.T) {
	r := start(t, newFile(t))
	r.putRange("203.0.113.0/24", "deny")
	for search, want := range map[string]int{
		"203.0.113.5": 1, "203.0.113.5:4000": 1, "64:ff9b::203.0.113.5": 1, "[::ffff:203.0.113.5]:443": 1, "198.51.100.5:4000": 0,
	} {
		page, err := r.Ranges("api", Query{Search: search})
		rig.Must(t, err)
		if page.Total != want {
			t.Errorf("%s finds %d ranges, want %d", search, page.Total, want)
		}
	}
}
