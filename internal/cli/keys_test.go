package cli

import (
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
)

func TestAKeyWhoseLastUseIsUnreadDoesNotLookUnused(t *testing.T) {
	unread, unused := lastUseCell(accounts.Key{LastUseUnread: true}), lastUseCell(accounts.Key{})
	if unread != "unknown" || unused != "" {
		t.Errorf("got %q for an unread last use, and %q for an unused key", unread, unused)
	}
}
