package accounts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const (
	keyA = "hush_live_7Hq2mVx9TnB4"
	keyB = "hush_live_Zp5rK1dYs6Lg"
	keyC = "hush_live_3uFcW8eA0jRt"
)

// tryImport puts the three keys in place of $A, $B and $C, and checks that no answer repeats one.
func (r *replica) tryImport(text string, options transfer.ImportOptions) (accounts.ImportResult, error) {
	r.t.Helper()
	text = strings.NewReplacer("$A", keyA, "$B", keyB, "$C", keyC).Replace(text)
	result, err := transfer.Import(r.t.Context(), r.asStored(), "api", iotest.OneByteReader(strings.NewReader(text)), options)
	if answer := string(asJSON(result)) + string(asJSON(err)); strings.Contains(answer, "hush") {
		r.t.Errorf("the answer repeats a key: %s", answer)
	}
	return result, err
}

func (r *replica) mustImport(text string, options transfer.ImportOptions) accounts.ImportResult {
	r.t.Helper()
	result, err := r.tryImport(text, options)
	if err != nil {
		r.t.Fatalf("%q: %s", text, asJSON(err))
	}
	return result
}

// wantBadRow checks that a file is refused for one row, as "LINE FIELD: MESSAGE" starts, and changes nothing.
func wantBadRow(t *testing.T, r *replica, text string, options transfer.ImportOptions, want string) {
	t.Helper()
	before := r.contents()
	_, err := r.tryImport(text, options)
	if err == nil {
		t.Fatalf("%q was imported", text)
	}
	rows := wantRefusal(t, err, apierror.Invalid, "body: nothing was imported")
	if len(rows) != 1 || !strings.HasPrefix(fmt.Sprintf("%d %s: %s", rows[0].Line, rows[0].Field, rows[0].Message), want) {
		t.Errorf("%q: got %+v, want %s", text, rows, want)
	}
	if !slices.Equal(r.contents(), before) {
		t.Errorf("%q: something was applied", text)
	}
}

func (r *replica) mustAccount(id string) accounts.Account {
	r.t.Helper()
	account, err := r.Accounts.Get("api", id)
	rig.Must(r.t, err)
	return account
}
