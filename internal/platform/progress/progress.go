// Package progress lets long work tell how far it is to whoever has started it.
package progress

import "context"

// Report says how far a stage of some work is.
type Report struct {
	// Stage is a few words for a person, such as "Writing accounts".
	Stage       string
	Done, Total int
}

type listenerKey struct{}

// WithListener returns a context whose reports go to a function.
func WithListener(ctx context.Context, listen func(Report)) context.Context {
	return context.WithValue(ctx, listenerKey{}, listen)
}

// Listener returns the function that takes a context's reports, or nil.
func Listener(ctx context.Context) func(Report) {
	listen, _ := ctx.Value(listenerKey{}).(func(Report))
	return listen
}

// Begin reports the start of a stage with some steps, and returns the function that reports more of them as done.
func Begin(ctx context.Context, stage string, total int) (advance func(steps int)) {
	listen, report := Listener(ctx), Report{Stage: stage, Total: total}
	advance = func(steps int) {
		report.Done += steps
		if listen != nil && total > 0 {
			listen(report)
		}
	}
	advance(0)
	return advance
}
