package console

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// timeline is a range of time cut into equal buckets, which start at multiples of step since 1970.
type timeline struct {
	from    time.Time
	step    time.Duration
	buckets int
}

func newTimeline(from, to time.Time, most int) timeline {
	steps := []time.Duration{
		time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
		time.Hour, 2 * time.Hour, 4 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 7 * day, 30 * day, 90 * day, 365 * day,
	}
	var tl timeline
	for _, tl.step = range steps {
		seconds := int64(tl.step.Seconds())
		first, last := from.Unix()/seconds, to.Unix()/seconds
		if tl.from, tl.buckets = time.Unix(first*seconds, 0).UTC(), int(max(last-first, 0))+1; tl.buckets <= most {
			break
		}
	}
	return tl
}

func (tl timeline) start(bucket int) time.Time { return tl.from.Add(time.Duration(bucket) * tl.step) }

// x is a place along the chart, in per cent of its width.
func (tl timeline) x(buckets float64) float64 { return 100 * buckets / float64(tl.buckets) }

func (tl timeline) label(t time.Time) string {
	switch {
	case tl.step >= 30*day:
		return t.Format("Jan 2006")
	case t.Truncate(day).Equal(t):
		return t.Format("2 Jan")
	case tl.step < 6*time.Hour:
		return t.Format("15:04")
	}
	return t.Format("2 Jan 15:04")
}

// series has a point for each bucket that has a value. The others are gaps, never zeros.
type series struct {
	Name   string
	Tone   string
	points map[int]point
}

type point struct {
	value, low, high float64 // low and high are zero where there is no interval
	note             string
}

func (s *series) set(tl timeline, t time.Time, p point) {
	if s.points == nil {
		s.points = map[int]point{}
	}
	if bucket := int(t.Sub(tl.from) / tl.step); bucket >= 0 && bucket < tl.buckets {
		s.points[bucket] = p
	}
}

// chart is ready to draw. Every position is in per cent, so it fits any width and its text is never stretched.
type chart struct {
	Label        string
	Rules, Ticks []tick
	Layers       []layer
	Columns      []column
}

type tick struct {
	At   float64
	Text string
}

type layer struct {
	series
	Band, Whiskers, Line string // SVG paths
	Dots, Bars           []box
}

type box struct{ X, Y, Width, Height float64 }

// column is the area in which pointing shows a bucket's values, and clicking lists its traces.
type column struct {
	box
	Tip, Link string
	From, To  time.Time
}

// plot is what every chart of a page shares, and what one adds.
type plot struct {
	timeline
	title  string
	format func(float64) string
	link   func(from, to time.Time) string
}

// lines draws each series with its interval. It returns nil when there is nothing to draw.
func (p plot) lines(all ...series) *chart {
	var highest float64
	for _, s := range all {
		for _, pt := range s.points {
			highest = max(highest, pt.value, pt.high)
		}
	}
	c, y := p.frame(all, highest)
	if c == nil {
		return nil
	}
	for _, s := range all {
		l := layer{series: s}
		var upper, lower []string
		for i := range p.buckets {
			pt, ok := s.points[i]
			if !ok {
				continue
			}
			x := p.x(float64(i) + 0.5)
			at := func(v float64) string { return fmt.Sprintf("%.2f %.2f", x, y(v)) }
			upper, lower = append(upper, at(pt.high)), append(lower, at(pt.low))
			if len(upper) == 1 {
				l.Line += "M" + at(pt.value)
			}
			l.Line += "L" + at(pt.value)
			if _, joined := s.points[i+1]; joined {
				continue
			}
			if slices.Reverse(lower); len(upper) == 1 {
				l.Whiskers += "M" + upper[0] + "L" + lower[0]
				l.Dots = append(l.Dots, box{X: x, Y: y(pt.value)})
			} else {
				l.Band += "M" + strings.Join(slices.Concat(upper, lower), "L") + "Z"
			}
			upper, lower = nil, nil
		}
		c.Layers = append(c.Layers, l)
	}
	return c
}

// bars stacks the series. It returns nil when there is nothing to draw.
func (p plot) bars(all ...series) *chart {
	totals := make([]float64, p.buckets)
	for _, s := range all {
		for i, pt := range s.points {
			totals[i] += pt.value
		}
	}
	c, y := p.frame(all, slices.Max(totals))
	if c == nil {
		return nil
	}
	clear(totals)
	width := min(p.x(0.72), 8)
	for _, s := range all {
		l := layer{series: s}
		for i := range p.buckets {
			if v := s.points[i].value; v > 0 {
				totals[i] += v
				l.Bars = append(l.Bars, box{p.x(float64(i)+0.5) - width/2, y(totals[i]), width, 100 - y(v)})
			}
		}
		c.Layers = append(c.Layers, l)
	}
	return c
}

// frame returns a chart with its axes and columns, and the function that places a value on it.
func (p plot) frame(all []series, highest float64) (*chart, func(float64) float64) {
	if !slices.ContainsFunc(all, func(s series) bool { return len(s.points) > 0 }) {
		return nil, nil
	}
	top := roundUp(highest)
	rule := func(v float64) string { return strings.Replace(p.format(v), ".0%", "%", 1) }
	c := &chart{Label: p.title, Rules: []tick{{0, rule(top)}, {50, rule(top / 2)}, {100, "0"}}}
	every := int64(p.buckets+3) / 4
	if every > 4 {
		every += every % 2 // 6 or 8, which divide hours and days
	}
	for i := range p.buckets {
		from := p.start(i)
		if from.Unix()/int64(p.step.Seconds())%every == 0 {
			c.Ticks = append(c.Ticks, tick{p.x(float64(i) + 0.5), p.label(from)})
		}
		var tip []string
		for _, s := range all {
			if pt, ok := s.points[i]; ok {
				tip = append(tip, p.describe(s.Name, pt))
			}
		}
		if len(tip) > 0 {
			c.Columns = append(c.Columns, column{
				box:  box{X: p.x(float64(i)), Width: p.x(1)},
				Tip:  from.Format("2 Jan 2006, 15:04") + "\n" + strings.Join(tip, "\n"),
				Link: p.link(from, p.start(i+1)), From: from, To: p.start(i + 1),
			})
		}
	}
	return c, func(v float64) float64 { return 100 - 100*v/top }
}

func (p plot) describe(name string, pt point) string {
	text := snip(40, name) + ": " + p.format(pt.value)
	if pt.high > pt.low {
		text += " (" + p.format(pt.low) + " to " + p.format(pt.high) + ")"
	}
	return text + pt.note
}

// roundUp returns a round number, with a round half, that is at least v.
func roundUp(v float64) float64 {
	if v <= 0 {
		return 1
	}
	unit := math.Pow10(int(math.Floor(math.Log10(v))))
	for _, m := range []float64{1, 1.2, 1.6, 2, 3, 4, 6, 8} {
		if v <= m*unit {
			return m * unit
		}
	}
	return 10 * unit
}
