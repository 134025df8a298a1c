package accounts

import (
	"context"
	"fmt"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
)

// Audit is the operations on the audit trail. A change writes its own entries.
type Audit struct{ *backend }

// List returns entries, newest first.
func (a Audit) List(ctx context.Context, filter audit.Filter, q Query) (Page[audit.Event], error) {
	if err := a.needDatabase(); err != nil {
		return Page[audit.Event]{}, err
	}
	db, q := a.options.Database, q.normalized()
	filter.Actor, filter.Subject = CleanName(filter.Actor), CleanName(filter.Subject)
	// One more than a page tells whether another follows.
	events, total, err := audit.List(ctx, &db.Session, audit.Query{Filter: filter, Search: q.Search, Before: q.After, Limit: q.Limit + 1})
	if err != nil {
		return Page[audit.Event]{}, apierror.ReadFailed(db, err)
	}
	page := Page[audit.Event]{Items: append([]audit.Event{}, events...), Total: total}
	if len(events) > q.Limit {
		page.Items, page.Next = events[:q.Limit], events[q.Limit-1].ID
	}
	return page, nil
}

// AddUsageSet records that a usage was set, which is no change of the records. Without a database the log is the only record.
func (a Audit) AddUsageSet(ctx context.Context, event audit.Event) error {
	if a.options.Database == nil {
		actor := audit.ActorOf(ctx)
		a.options.Log.Info("usage was set", "domain", event.Domain, "subject", event.Subject,
			"actor", actor.Name, "channel", actor.Channel, "address", actor.Address)
		return nil
	}
	err := a.commit(ctx, func(c *change) error {
		c.events = append(c.events, event)
		return nil
	})
	if err != nil {
		return apierror.New(apierror.Unavailable, "", fmt.Sprintf("the usage was set, but %s did not confirm the audit entry", a.options.Database))
	}
	return nil
}
