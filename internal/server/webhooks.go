package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/billing/webhooks"
	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
	"github.com/tollgate-rls/tollgate/internal/platform/settings"
)

// WebhookSettings say where events are sent, and what signs them.
type WebhookSettings struct {
	URL    string
	Secret string
}

func (s *WebhookSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.URL, "webhook-url", "", "`URL` that is told of quotas, credit and closed periods; it needs a database")
	flags.StringVar(&s.Secret, "webhook-secret", "", "`secret` that signs those webhooks, best given as TOLLGATE_WEBHOOK_SECRET")
}

// webhookParts are a replica's outbox and its sender. The outbox is nil with no database, and the sender without --webhook-url.
type webhookParts struct {
	outbox *webhooks.Outbox
	sender *webhooks.Sender
	log    *slog.Logger
}

// openWebhooks checks the settings. Nothing is sent until start is called.
func openWebhooks(
	given WebhookSettings, origins settings.Origins, chosen chosenDatabase, counts *metrics.Metrics, log *slog.Logger,
) (webhookParts, error) {
	if given.URL == "" {
		parts := webhookParts{log: log}
		if chosen.db != nil {
			parts.outbox = webhooks.NewOutboxWithoutSender(chosen.db)
		}
		return parts, origins.Without("webhook-url", "webhook-")
	}
	receiver, err := webhooks.NewReceiver(given.URL, given.Secret)
	switch {
	case errors.Is(err, webhooks.ErrBadURL):
		return webhookParts{}, origins.Blame("webhook-url", err)
	case given.Secret == "":
		return webhookParts{}, origins.Blame("webhook-url", fmt.Errorf("it needs TOLLGATE_WEBHOOK_SECRET too: %w", err))
	case err != nil:
		return webhookParts{}, origins.Blame("webhook-secret", err)
	case chosen.db == nil:
		return webhookParts{}, origins.Blame("webhook-url", fmt.Errorf("webhooks need a database; %s", chosen.advice))
	}
	outbox := webhooks.NewOutbox(chosen.db)
	sender := webhooks.NewSender(outbox, receiver, log)
	counts.WatchWebhooks(sender.Stats)
	return webhookParts{outbox: outbox, sender: sender, log: log}, nil
}

// start sends webhooks, or only tends the outbox, from the time that migrated reports true.
func (w webhookParts) start(migrated func() bool, tasks *tasks) {
	if w.outbox == nil {
		return
	}
	tasks.start(func(ctx context.Context) {
		for !migrated() {
			if !pause(ctx, retryInterval) {
				return
			}
		}
		if w.sender == nil {
			w.outbox.Tend(ctx, w.log)
		} else {
			w.sender.Run(ctx)
		}
	})
}
