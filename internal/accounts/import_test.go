package accounts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const cleanCSV = "account,tier,key,expires_at,billing_day\nMüller & Co,pro,key-of-the-test-1,,15\nMüller & Co,,key-of-the-test-2,2999-01-31,\n007,free,key-of-the-test-3,,\n"

func TestACSVFromASpreadsheetImportsLikeACleanOne(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		saved := "\uFEFFAccount;Tier;API Key;Expires At;Billing-Day;\r\n;;;;;\r\n\"Müller & Co\"; PRO ;key-of-the-test-1;;15;\r\n\r\n" +
			"Mu\u0308ller\u00a0& Co;;Bearer key-of-the-test-2;2999-01-31 00:00:00;;\r\n007;Free;key-of-the-test-3\r\n;;;;;\r\n"
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cleanCSV, ",", "\t"))
		rig.Must(t, err)
		for name, text := range map[string]string{"clean": cleanCSV, "saved": saved, "UTF-16": utf16, "titled": "Customers, by account\n\n" + cleanCSV} {
			r := start(t, e.newDatabase(t))
			if got := r.importCSV(text); got.Rows != 3 || got.AccountsCreated != 2 || got.KeysCreated != 3 {
				t.Errorf("%s: got %+v", name, got)
			}
			r.expect(map[string]string{"key-of-the-test-1": "Müller & Co/7", "key-of-the-test-2": "Müller & Co/7", "key-of-the-test-3": "007/4"})
			account, _ := r.Accounts.Get("api", "Müller & Co")
			if key, _ := r.Keys.Get(r.t.Context(), "api", idOf("key-of-the-test-2")); account.BillingDay != 15 || key.ExpiresAt.Year() != 2999 {
				t.Errorf("%s: got %+v and %+v", name, account, key)
			}
		}
	})
}

func TestAnImportNamesEachBadRowAndAppliesNothing(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.importCSV(cleanCSV)
		before := r.contents()
		rows := []struct{ text, field string }{
			{"good,pro,hush-hush-hush-00,,", "-"},
			{"a,hush-hush-hush-01,,,", "tier"},
			{"b,pro,hush-hush-hush-00,,", "key"},
			{"c,pro,short-hush,,", "key"},
			{"d,pro,key-of-the-test-1,,", "key"},
			{",pro,hush-hush-hush-02,,", "account"},
			{"e,pro,hush-hush-hush-03,01/02/2031,", "expires_at"},
			{"f,pro,hush-hush-hush-04,,32", "billing_day"},
			{"good,free,hush-hush-hush-05,,", "tier"},
			{"g,pro,1.23457E+11,,", "key"},
			{"M\xfcller,pro,hush-hush-hush-06,,", "account"},
			{"h, Inc,pro,hush-hush-hush-07,,,x", ""},
			{"i,,hush-hush-hush-08,,", "tier"},
			{"007,pro,hush-hush-hush-09,,", "account"},
			{"listed,pro,,,", "tier"},
			{"j\x1b[2J,pro,,,", "account"},
			{`k,pro,"hush-hush-hush-010,,`, ""},
		}
		lines := []string{"Title", "account,tier,key,expires_at,billing_day"}
		var want, got []string
		for i, row := range rows {
			if lines = append(lines, row.text); row.field != "-" {
				want = append(want, fmt.Sprint(i+3, row.field))
			}
		}
		_, err := r.tryImport(strings.Join(lines, "\n"), transfer.ImportOptions{})
		rowsNamed := wantRefusal(t, err, apierror.Invalid, "body: nothing was imported")
		for _, row := range rowsNamed {
			got = append(got, fmt.Sprint(row.Line, row.Field))
		}
		if !slices.Equal(got, want) || strings.Contains(string(asJSON(rowsNamed)), "hush") {
			t.Errorf("got %v, want %v and no key in %s", got, want, asJSON(rowsNamed))
		}
		if !slices.Equal(r.another().contents(), before) {
			t.Error("something was applied")
		}
	})
}

func TestABadHeaderIsRefused(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		for text, want := range map[string]string{
			"":                              "body: it needs a header row",
			"acme,pro,hush\n":               "body: it needs a header row",
			"account,tier,key,expire_at\n":  `body: column 4 of the header is unknown; did you mean "expires_at"?`,
			"account,tier,key,API key\nx\n": "key: the header has this column twice",
		} {
			_, err := r.tryImport(text, transfer.ImportOptions{})
			wantRefusal(t, err, apierror.Invalid, want)
		}
	})
}

func TestImportingTwiceDoesNoHarm(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		again := func(options transfer.ImportOptions) (accounts.ImportResult, error) {
			return r.tryImport(cleanCSV, options)
		}
		if result, err := again(transfer.ImportOptions{DryRun: true}); err != nil || result.KeysCreated != 3 || len(r.contents()) != 0 {
			t.Fatalf("a dry run gave %+v, %v and stored %d records", result, err, len(r.contents()))
		}
		r.importCSV(cleanCSV)
		r.revoke("key-of-the-test-1")
		before := r.contents()
		if r.importCSV(cleanCSV); !slices.Equal(r.contents(), before) {
			t.Error("the second import changed something")
		}
		r.put("007", `{"tier": "pro"}`)
		_, err := again(transfer.ImportOptions{})
		wantRefusal(t, err, apierror.Invalid, "body: nothing was imported")
		r.expect(map[string]string{"key-of-the-test-3": "007/7"})
		_, err = again(transfer.ImportOptions{Update: true})
		rig.Must(t, err)
		r.expect(map[string]string{"key-of-the-test-1": "unknown_key", "key-of-the-test-3": "007/4"})
	})
}
