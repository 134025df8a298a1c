package accounts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

func TestAMarkerForNoValueIsAnEmptyCell(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		for i, marker := range []string{"NULL", "null", `\N`, "-", "—", "N/A", "#N/A", "None", "nan", "<nil>", "undefined"} {
			row := fmt.Sprintf("a%d,pro", i) + strings.Repeat(","+marker, 8)
			got := r.mustImport("account,tier,key,sha256,expires_at,tier_until,next_tier,billing_day,suspended,status\n"+row, transfer.ImportOptions{})
			if got.AccountsCreated != 1 || got.KeysCreated != 0 {
				t.Errorf("%s: got %+v", marker, got)
			}
			r.expect(map[string]string{marker: "unknown_key"})
			wantBadRow(t, r, "account,tier,key\n"+marker+",pro,$A", transfer.ImportOptions{}, "2 account: it is empty")
		}
	})
}

func TestATierMayBeNamedLikeAMarker(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.rules = loadRules(t, strings.Replace(testRules, "gold:", "none:", 1))
		r.mustImport("account,tier,key\nacme,None,$A", transfer.ImportOptions{})
		r.expect(map[string]string{keyA: "acme/9"})
	})
}

func TestAKeyThatCannotBeTrustedIsRefusedByRow(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		for want, keys := range map[string][]string{
			"it is masked": {
				"sk_live_****3uF", "hush_live_************3uF", "hush_live_7Hq2...cW8e", "hush_live_7Hq2…cW8e", "••••••••••••cW8e",
				"hush_live_XXXXXXXXcW8e", "hush_live_[REDACTED]", "<insert-the-key-here>", "${CUSTOMER_API_KEY}", "hush_live_7Hq2mVx9*",
				"00000000-0000-0000-0000-000000000000",
			},
			"it has fewer than 16": {"1", "true", "hush_live_12345", "Bearer hush_live_1"},
			"it is a salted hash":  {"$2b$12$hushhushhushhushhushhush"},
		} {
			for _, key := range keys {
				wantBadRow(t, r, "account,tier,key\ngood,pro,$A\nacme,pro,"+key, transfer.ImportOptions{}, "3 key: "+want)
			}
		}
		wantBadRow(t, r, "account,tier,key\n$A,pro,$A", transfer.ImportOptions{}, "2 key: it is also the account's id")
		wantBadRow(t, r, "account,tier\n#REF!,pro", transfer.ImportOptions{}, "2 account: it is the error")
		wantBadRow(t, r, fmt.Sprintf("account,tier,sha256\nacme,pro,%x", descriptors.DigestOf("NULL")), transfer.ImportOptions{}, "2 sha256: it is the hash of an empty key")
		wantBadRow(t, r, fmt.Sprintf("account,tier,sha256\nacme,pro,%x", descriptors.DigestOf("listed-key")), transfer.ImportOptions{}, "2 key: the rule file has it")

		r.mustImport(fmt.Sprintf("account,tier,key,sha256\nacme,pro,,%x\nacme,,hush_live_123456,", descriptors.DigestOf("short")), transfer.ImportOptions{})
		r.expect(map[string]string{"short": "acme/7", "hush_live_123456": "acme/7"})
	})
}

func TestAColumnThatEndsAKeyIsHonoured(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		for _, c := range []struct{ header, dead, live, status string }{
			{"Enabled", "FALSE", "TRUE", "expired"},
			{"is_active", "f", "t", "expired"},
			{"Disabled", "1", "0", "expired"},
			{"Expiration Date", "2020-01-31", "2099-01-31", "expired"},
			{"validUntil", "1580428800", "never", "expired"},
			{"Status", "Inactive", "Active", "expired"},
			{"Status", "canceled", "trialing", "expired"},
			{"Status", "REVOKED", "", "revoked"},
			{"revoked_at", "2020-01-31 10:00:00+00", `\N`, "revoked"},
			{"revoked_at", "2020-01-31", "0001-01-01T00:00:00Z", "revoked"},
		} {
			file := fmt.Sprintf("account,tier,key,%s\nacme,pro,$A,%s\nacme,pro,$B,%s\n", c.header, c.dead, c.live)
			check := func(r *replica) {
				r.expect(map[string]string{keyA: "unknown_key", keyB: "acme/7"})
				if key, _ := r.Keys.Get(r.t.Context(), "api", idOf(keyA)); key.Status != c.status {
					t.Errorf("%+v: got %+v", c, key)
				}
				if again := r.mustImport(file, transfer.ImportOptions{}); again.KeysUpdated+again.AccountsUpdated != 0 {
					t.Errorf("%+v: importing again gave %+v", c, again)
				}
			}
			fresh := start(t, e.newDatabase(t))
			if got := fresh.mustImport(file, transfer.ImportOptions{}); got.KeysInactive != 1 {
				t.Errorf("%+v: got %+v", c, got)
			}
			check(fresh)

			existing := start(t, e.newDatabase(t))
			existing.mustImport("account,tier,key\nacme,pro,$A", transfer.ImportOptions{})
			wantBadRow(t, existing, file, transfer.ImportOptions{}, "2 ")
			existing.mustImport(file, transfer.ImportOptions{Update: true})
			check(existing)
		}
	})
}

func TestAColumnThatEndsAnAccountSuspendsIt(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		for _, file := range []string{
			"account,tier,key,Status\nacme,pro,$A,canceled",
			"account,tier,key,Status\nacme,pro,,Unpaid\nacme,,$A,",
			"account,tier,key,Status,suspended\nacme,pro,$A,cancelled,false",
			"account,tier,key,Status\nacme,pro,$A,active\nacme,pro,$B,banned",
			"account,tier,key,suspended_at\nacme,pro,$A,2020-01-31",
			"account,tier,Enabled\nacme,pro,no",
		} {
			r := start(t, e.newDatabase(t))
			got := r.mustImport(file, transfer.ImportOptions{})
			if account := r.mustAccount("acme"); !account.Suspended || account.Tier != "pro" || got.AccountsSuspended != 1 {
				t.Errorf("%q: got %+v and %+v", file, got, account)
			}
		}
	})
}

func TestAColumnThatMayEndAKeyStopsTheImportByName(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		for _, c := range []struct{ header, harmless, doubtful string }{
			{"deletedAt", "NULL", "2020-01-31"},
			{"Is Blocked", "false", "true"},
			{"Key Expiration", "never", "2099-01-31"},
			{"End Date", "", "2020-01-31"},
			{"Delinquent", "false", "true"},
			{"API Access Enabled", "yes", "no"},
			{"Account Status", "active", "on hold"},
			{"State", "CA", "Revoked"},
		} {
			r := start(t, e.newDatabase(t))
			harmless := fmt.Sprintf("account,tier,key,%s\nacme,pro,$A,%s\n", c.header, c.harmless)
			doubtful := harmless + "b,pro,$B," + c.doubtful + "\nc,pro,$C," + c.doubtful
			wantBadRow(t, r, doubtful, transfer.ImportOptions{}, "3 "+c.header+": it may say")
			r.mustImport(harmless, transfer.ImportOptions{})
			r.mustImport(doubtful, transfer.ImportOptions{Columns: []string{c.header + "=ignore"}})
			r.expect(map[string]string{keyB: "b/7"})
		}
	})
}

func TestARowOfUnclearStatusIsNamed(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		for file, want := range map[string]string{
			"account,tier,key,status\nacme,pro,$A,$B":                       "2 status: it must be a word",
			"account,tier,key,status\nacme,pro,$A,0":                        "2 status: it must be a word",
			"account,tier,key,status\nacme,pro,$A,past_due":                 "2 status: say whether past_due",
			"account,tier,key,enabled\nacme,pro,$A,maybe":                   "2 enabled: it must be true or false",
			"account,tier,key,revoked\nacme,pro,$A,2099-01-31":              "2 revoked: it must be true, false or a time that has passed",
			"account,tier,key,revoked\nacme,pro,NULL,true":                  "2 revoked: the row has no key",
			"account,tier,key,enabled\nacme,pro,,false\nacme,pro,$A,true":   "2 key: the row is disabled and has no key",
			"account,tier,key,enabled\nacme,pro,$A,false\nacme,pro,$A,true": "3 key: it is on line 2 too",
			"account,tier,key,expires_at,Expiration\na,pro,$A,,2020-01-31":  "2 Expiration: it may say",
			"account,tier,key,\nacme,pro,$A,revoked":                        "2 column 4: it may say",
			"account,tier,key,$B\nacme,pro,$A,revoked":                      "2 column 4: it may say",
		} {
			wantBadRow(t, r, file, transfer.ImportOptions{}, want)
		}
	})
}

func TestHarmlessColumnsAreListedAndTheOthersRead(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		got := r.mustImport("Amount,User,accountId,Tier,billingDay,suspended,Card Exp Year,Count\n9,ann,a,pro,15,t,2020,1\n9,bob,b,pro,3,f,2031,2", transfer.ImportOptions{})
		if want := []string{"Amount", "User", "Card Exp Year", "Count"}; !slices.Equal(got.IgnoredColumns, want) {
			t.Errorf("got %v, want %v", got.IgnoredColumns, want)
		}
		if a, b := r.mustAccount("a"), r.mustAccount("b"); a.BillingDay != 15 || !a.Suspended || b.BillingDay != 3 || b.Suspended {
			t.Errorf("got %+v and %+v", a, b)
		}
	})
}

func TestAKeyFileOfAWSNeedsNoEditing(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		const file = "Name,key,description,usageplanIds,Enabled\n" +
			"acme,$A,\"Production, EU\",a1b2c3,TRUE\nglobex,$B,,'a1b2c3,d4e5f6',\ninitech,$C,Left,,FALSE\n"
		r.mustImport(file, transfer.ImportOptions{
			Columns: []string{"name=account", "UsagePlanIds=tier"}, Values: []string{"a1b2c3=pro", "a1b2c3,d4e5f6=gold"}, DefaultTier: "free",
		})
		r.expect(map[string]string{keyA: "acme/7", keyB: "globex/9", keyC: "unknown_key"})
		if got := r.mustAccount("initech"); got.Tier != "free" || got.Suspended {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAnExportOfStripeNeedsNoEditing(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		const file = `id,Customer ID,Plan,Amount,Status,Current Period End (UTC),Trial End (UTC),Canceled At (UTC),Cancel At Period End,api_key (metadata)
sub_1,cus_back,price_big,99.00,canceled,2020-02-01 10:00,,2020-01-20 09:00,true,$A
sub_2,cus_back,price_small,9.00,active,2099-02-01 10:00,2020-03-01 10:00,,false,$A
sub_3,cus_gone,price_big,99.00,canceled,2020-02-01 10:00,,2020-01-20 09:00,false,$B
sub_4,cus_late,price_big,99.00,past_due,2099-02-01 10:00,,,false,$C
`
		r.mustImport(file, transfer.ImportOptions{
			Columns: []string{"Customer ID=account", "Plan=tier", "api_key (metadata)=key"},
			Values:  []string{"price_small=free", "price_big=pro", "past_due=active"},
		})
		r.expect(map[string]string{keyA: "cus_back/4", keyB: "suspended", keyC: "cus_late/7"})
	})
}

func TestAMappedHeaderWinsOverOneOfOurName(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		got := r.mustImport("Account,Org,tier,key\n17,acme,pro,$A", transfer.ImportOptions{Columns: []string{"Org=account"}})
		r.expect(map[string]string{keyA: "acme/7"})
		if !slices.Equal(got.IgnoredColumns, []string{"Account"}) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestBadImportOptionsAreRefused(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		for want, options := range map[string]transfer.ImportOptions{
			"column: it must have the form":                                    {Columns: []string{keyA}},
			`column: what follows = is not a column of ours; did you mean "ti`: {Columns: []string{"Plan=teir"}},
			"column: the header has no column for the mapping to key":          {Columns: []string{keyA + "=key"}},
			"column: the same name is mapped twice":                            {Columns: []string{"Plan=tier", "plan=key"}},
			"tier: the header has this column twice":                           {Columns: []string{"Plan=tier", "Level=tier"}},
			"value: it must have the form":                                     {Values: []string{"a="}},
			"default_tier: the rules have none":                                {DefaultTier: keyA},
			"date_order: it must be dmy or mdy":                                {DateOrder: "ymd"},
		} {
			_, err := r.tryImport("account,tier,Plan,Level\nacme,pro,a,b", options)
			wantRefusal(t, err, apierror.Invalid, want)
		}
	})
}

func TestAnImportReadsOtherTimesAndLineEnds(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		for _, end := range []string{"\r", "\r\n", "\n"} {
			r := start(t, e.newDatabase(t))
			file := strings.Join([]string{
				"Customers", "account,tier,tier_until,next_tier,key,expires_at",
				"acme,pro,30 Jun 2099,free,$A,4086460800", "acme,pro,6/30/2099,free,$B,2099-06-30 09:00:00 +0900", "",
			}, end)
			wantBadRow(t, r, file+"acme,,,,$C,1/2/2099", transfer.ImportOptions{}, "5 expires_at: it must be a date whose day and month")
			r.mustImport(file, transfer.ImportOptions{})
			a, _ := r.Keys.Get(r.t.Context(), "api", idOf(keyA))
			b, _ := r.Keys.Get(r.t.Context(), "api", idOf(keyB))
			if until := r.mustAccount("acme").TierUntil; until.Unix() != 4086460800 || !a.ExpiresAt.Equal(until) || !b.ExpiresAt.Equal(until) {
				t.Errorf("%q: got %v, %+v and %+v", end, until, a, b)
			}
		}
	})
}

func TestAZoneInAHeaderIsNotTakenForUTC(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		for _, name := range []string{"Ends (PST)", "Ends (America/Los_Angeles)", "Ends (UTC+9)"} {
			options := transfer.ImportOptions{Columns: []string{name + "=expires_at"}}
			wantBadRow(t, r, "account,tier,key,"+name+"\nacme,pro,$A,2099-06-30 12:00", options, "2 expires_at: the header names a time zone")
		}
		r.mustImport("account,tier,key,Expires (UTC)\nacme,pro,$A,2099-06-30 00:00", transfer.ImportOptions{})
		if key, _ := r.Keys.Get(r.t.Context(), "api", idOf(keyA)); key.ExpiresAt.Unix() != 4086460800 {
			t.Errorf("got %+v", key)
		}
	})
}
