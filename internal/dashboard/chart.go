package dashboard

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-analyze/charts/chartdraw"

	"github.com/tollgate-rls/tollgate/internal/activity"
)

const chartHeight = 240

// drawChart draws the rates of the last span as SVG. That has classes and no
// styles, so that the page's CSS gives it the theme. It is "" until there are two points.
func drawChart(rates []activity.Rate, span time.Duration, width int) (string, error) {
	// x is in seconds since the latest rate, and so is never above 0.
	var x, allowed, refused, wouldRefuse []float64
	highest := 0.0
	for _, rate := range rates {
		age := rates[len(rates)-1].At.Sub(rate.At).Round(time.Second)
		if age > span {
			continue
		}
		x = append(x, -age.Seconds())
		allowed = append(allowed, rate.Allowed)
		refused = append(refused, rate.Refused)
		wouldRefuse = append(wouldRefuse, rate.WouldRefuse)
		highest = max(highest, rate.Allowed, rate.Refused, rate.WouldRefuse)
	}
	if len(x) < 2 {
		return "", nil
	}
	line := func(class string, y []float64) chartdraw.Series {
		// The library draws only what has a color, though the class then decides it.
		style := chartdraw.Style{ClassName: "series " + class, StrokeColor: chartdraw.ColorBlack, FillColor: chartdraw.ColorBlack}
		return chartdraw.ContinuousSeries{XValues: x, YValues: y, Style: style}
	}
	axis := chartdraw.Style{ClassName: "axis", FontStyle: chartdraw.FontStyle{FontSize: 9.5}}
	chart := chartdraw.Chart{
		Width: width, Height: chartHeight,
		Background:     chartdraw.Style{ClassName: "frame", Padding: chartdraw.NewBox(2, 8, 2, 4)},
		Canvas:         chartdraw.Style{ClassName: "plot"},
		XAxis:          chartdraw.XAxis{Style: axis, Ticks: ageTicks(span), GridMajorStyle: chartdraw.Hidden(), GridMinorStyle: chartdraw.Hidden()},
		YAxis:          chartdraw.YAxis{Style: axis, Ticks: rateTicks(highest), GridMajorStyle: axis, GridMinorStyle: axis},
		YAxisSecondary: chartdraw.HideYAxis(),
		Series:         []chartdraw.Series{line("would-refuse", wouldRefuse), line("allowed", allowed), line("refused", refused)},
	}
	var svg strings.Builder
	err := chart.Render(newClassRenderer, &svg)
	return svg.String(), err
}

// classRenderer is an SVG renderer that gives the grid a class. The library would
// write an inline style that the content security policy forbids.
type classRenderer struct{ chartdraw.Renderer }

func newClassRenderer(width, height int) chartdraw.Renderer {
	return classRenderer{chartdraw.SVG(width, height)}
}

func (c classRenderer) ResetStyle() {
	c.Renderer.ResetStyle()
	c.SetClassName("axis")
}

// ageTicks returns the ticks of the time axis. They count back from now, which needs no time zone.
func ageTicks(span time.Duration) (ticks []chartdraw.Tick) {
	steps := 5
	if span <= time.Minute || span == time.Hour {
		steps = 4
	}
	for i := steps; i > 0; i-- {
		age := span * time.Duration(i) / time.Duration(steps)
		label := strconv.Itoa(int(age.Seconds())) + " s"
		if age%time.Minute == 0 {
			label = strconv.Itoa(int(age.Minutes())) + " min"
		}
		ticks = append(ticks, chartdraw.Tick{Value: -age.Seconds(), Label: label})
	}
	return append(ticks, chartdraw.Tick{Label: "now"})
}

// rateTicks returns the ticks of the rate axis: up to five round steps from 0 to at least highest.
func rateTicks(highest float64) (ticks []chartdraw.Tick) {
	const maxSteps = 5
	highest = max(highest, 1)
	power := math.Pow10(int(math.Floor(math.Log10(highest / maxSteps))))
	step := 10 * power
	for _, factor := range []float64{5, 2, 1} {
		if factor*power*maxSteps >= highest {
			step = factor * power
		}
	}
	for i := range int(math.Ceil(highest/step)) + 1 {
		value := float64(i) * step
		label := strconv.FormatFloat(value, 'g', 4, 64)
		if value >= 1000 {
			label = strconv.FormatFloat(value/1000, 'f', -1, 64) + "k"
		}
		ticks = append(ticks, chartdraw.Tick{Value: value, Label: label})
	}
	return ticks
}
