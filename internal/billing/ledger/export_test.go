package ledger

import (
	"context"
	"time"
)

// DeadAfterTicks is after how many ticks a silent run is dead.
const DeadAfterTicks = deadAfterTicks

// ClosingDelay is how long after its end a period stays open.
const ClosingDelay = time.Duration(closingDelay) * time.Microsecond

// Tick does what Run's appending does each second.
func (l *Ledger) Tick(ctx context.Context) error { return l.appendAndWatch(ctx) }

// FlushAndLoseTheReply commits a batch, and keeps it as one that was not confirmed.
func (l *Ledger) FlushAndLoseTheReply(ctx context.Context) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for l.appender.unsent == nil {
		_ = l.Flush(ended)
	}
	committed := l.appender.unsent
	err := l.sendUnsent(ctx)
	l.appender.unsent = committed
	return err
}
