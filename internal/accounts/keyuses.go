package accounts

import (
	"context"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
)

// fillLastUse sets when each key was last used. While the database does not answer, each key is marked so.
func (k Keys) fillLastUse(ctx context.Context, domain string, keys []Key) {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = key.ID
	}
	latest, err := k.lastUse.Latest(ctx, domain, ids)
	for i := range keys {
		keys[i].LastUsedAt, keys[i].LastUseUnread = latest[keys[i].ID].Time(), err != nil
	}
}

// withLastUse returns a key with the time of its last use, unless there is an error.
func (k Keys) withLastUse(ctx context.Context, domain string, key Key, err error) (Key, error) {
	if err != nil {
		return key, err
	}
	keys := []Key{key}
	k.fillLastUse(ctx, domain, keys)
	return keys[0], nil
}

// keyUsesFailed returns the error, if there is one, for the uses that came with an import or a backup whose change has been committed.
func keyUsesFailed(cause error) error {
	if cause == nil {
		return nil
	}
	return apierror.New(apierror.Unavailable, "", "all was applied except when some keys were last used; it is safe to send the file again")
}
