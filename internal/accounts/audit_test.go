package accounts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// expectEntry checks a subject's newest audit entry. Its before and after must
// contain the texts given, and be empty for "".
func (r *replica) expectEntry(subject, action, before, after string) {
	r.t.Helper()
	matches := func(got []byte, want string) bool {
		return strings.Contains(string(got), want) && (len(got) == 0) == (want == "")
	}
	entry := r.trail(subject).Items[0]
	if entry.Action != action || entry.Domain != "api" || !matches(entry.Before, before) || !matches(entry.After, after) {
		r.t.Errorf("got %s, want %s from %s to %s", asJSON(entry), action, before, after)
	}
}

func TestAnImportAndARestoreLeaveAnEntryForEachAccountThatTheyChange(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.importCSV("account,tier,key\nmoved,free,\nsame,free,\ngone,free,\nleaky,free," + keyA)
		backup := r.export()

		r.mustImport("account,tier,key,revoked\nmoved,pro,,\nsame,free,,\nleaky,,$A,true\nnew,gold,$B,", transfer.ImportOptions{Update: true})
		r.expectEntry("moved", "account.update", `"tier":"free"`, `"tier":"pro"`)
		r.expectEntry("leaky", "key.revoke", `"status":"active"`, `"status":"revoked"`)
		r.expectEntry("new", "account.create", "", `"keys":["`+idOf(keyB)+`"]`)

		_, err := r.Accounts.Delete(t.Context(), "api", "gone", "")
		rig.Must(t, err)
		_, err = r.tryRestore(backup, true)
		rig.Must(t, err)
		r.expectEntry("moved", "account.update", `"tier":"pro"`, `"tier":"free"`)
		r.expectEntry("gone", "account.create", "", `"tier":"free"`)
		if same, newest := r.trail("same"), r.trail("").Items[0]; same.Total != 1 || newest.Action != "restore" {
			t.Errorf("an account that did not change has %s, and the newest entry is %s", asJSON(same), asJSON(newest))
		}
	})
}

// auditSubjects returns the subjects of all entries that a query finds, page by page.
func (r *replica) auditSubjects(domain string, q accounts.Query) (subjects []string) {
	r.t.Helper()
	for {
		page, err := r.Audit.List(r.t.Context(), audit.Filter{Domain: domain}, q)
		rig.Must(r.t, err)
		for _, entry := range page.Items {
			subjects = append(subjects, entry.Subject)
		}
		if page.Next == "" {
			if len(subjects) != page.Total {
				r.t.Errorf("%+v lists %d of %d entries", q, len(subjects), page.Total)
			}
			return subjects
		}
		q.After = page.Next
	}
}

func TestTheTrailKeepsMoreThanTenThousandEntries(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		const count = 10_050
		r := start(t, e.newDatabase(t))
		r.put("first", `{"tier": "free"}`)
		var file strings.Builder
		file.WriteString("account,tier\n")
		want := []string{"first"}
		for i := range count {
			want = append(want, fmt.Sprintf("customer-%05d", i))
			file.WriteString(want[i+1] + ",pro\n")
		}
		r.importCSV(file.String())
		want = append(want, "") // the entry of the import as a whole
		slices.Reverse(want)
		expectSameLines(t, "the trail", r.auditSubjects("", accounts.Query{Limit: accounts.MaxPageSize}), want)
	})
}

func TestASearchOfTheTrailTakesItsTextLiterallyAndInAnyCase(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		for _, id := range []string{"100%", "100x", "a_b", "axb", `back\slash`, "o'neil", "MÜLLER", "müller", "muller", "Жук"} {
			r.put(id, `{"tier": "free"}`)
		}
		r.putRange("10.0.0.0/8", "deny")
		for search, want := range map[string][]string{
			"%": {"100%"}, "100": {"100x", "100%"}, "a_b": {"a_b"}, "_": {"a_b"}, `\`: {`back\slash`}, "'": {"o'neil"},
			"Müll": {"müller", "MÜLLER"}, "mu\u0308ll": {"müller", "MÜLLER"}, "жУК": {"Жук"}, "RANGE.put": {"10.0.0.0/8"},
			"\x00": nil, "a\x00b": nil, "\xff": nil,
		} {
			if got := r.auditSubjects("api", accounts.Query{Search: search, Limit: 1}); !slices.Equal(got, want) {
				t.Errorf("%q finds %q, want %q", search, got, want)
			}
		}
		for _, text := range []string{"%", "Müller", "API", "\x00", "\xff"} {
			if bySubject, byDomain := r.trail(text).Items, r.auditSubjects(text, accounts.Query{}); len(bySubject)+len(byDomain) != 0 {
				t.Errorf("%q is the subject of %s, and the domain of %q", text, asJSON(bySubject), byDomain)
			}
		}
	})
}
