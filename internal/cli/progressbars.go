package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/tollgate-rls/tollgate/internal/platform/progress"
)

// progressBars shows a line for each stage of some work. Reports come on another goroutine than the command's.
type progressBars struct {
	to    io.Writer
	mu    sync.Mutex
	stage string
	// bar is the present stage's.
	bar *progressbar.ProgressBar
}

// begin starts the bar of a stage. Its size is -1 if that is not known.
func (p *progressBars) begin(stage string, size int64, options ...progressbar.Option) *progressbar.ProgressBar {
	p.stage, p.bar = stage, progressbar.NewOptions64(size, append(options,
		progressbar.OptionSetWriter(p.to), progressbar.OptionSetDescription(fmt.Sprintf("%-24s", printable(stage))),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true), progressbar.OptionSetPredictTime(false),
		progressbar.OptionOnCompletion(func() { _, _ = fmt.Fprintln(p.to) }))...)
	return p.bar
}

func (p *progressBars) show(report progress.Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if report.Stage != p.stage {
		_ = p.bar.Finish()
		p.begin(report.Stage, int64(report.Total))
	}
	_ = p.bar.Set(report.Done)
}

// end completes the last bar if the work has succeeded, and else leaves it as it is.
func (p *progressBars) end(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		_ = p.bar.Finish()
	} else if !p.bar.IsFinished() {
		_ = p.bar.Exit()
	}
}
