package accounts

import (
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts/live"
)

func TestEveryKindOfRecordHasItsRules(t *testing.T) {
	for kind := range live.Kinds() {
		if _, found := registeredKinds[kind]; !found {
			t.Errorf("no file calls register for the %T", kind)
		}
	}
}
