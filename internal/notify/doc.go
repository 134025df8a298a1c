// Package notify keeps events in an outbox in the database, and delivers them as webhooks.
package notify
