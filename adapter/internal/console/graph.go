package console

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// The size of a graph's viewBox, which the page stretches.
const graphWidth, graphHeight = 600, 100

type point struct {
	ago   time.Duration
	value float64
}

// scale is a graph's axes: from Span ago until now, and from zero to top. Graphs of one scale can be compared.
type scale struct {
	Span time.Duration
	top  float64
}

// scaleFor has a round top that fits all the lines.
func scaleFor(span time.Duration, lines ...[]point) scale {
	highest := 2.0
	for _, p := range slices.Concat(lines...) {
		highest = max(highest, p.value)
	}
	unit := math.Pow(10, math.Floor(math.Log10(highest)))
	if highest >= 10 && highest < 2*unit {
		unit /= 5
	}
	return scale{span, math.Ceil(highest/unit) * unit}
}

// Top and Middle label the axis.
func (s scale) Top() string    { return formatRate(s.top) }
func (s scale) Middle() string { return formatRate(s.top / 2) }

// graph is lines for an SVG.
type graph struct {
	scale
	Lines []string
	// Area is the outline of what is under the only line, or "".
	Area string
}

// plot leaves out each point that is less than step from the one before, unless it is higher or lower by as much.
func (s scale) plot(step float64, lines ...[]point) *graph {
	g := &graph{scale: s}
	for _, points := range lines {
		if s.Span <= 0 || len(points) < 2 {
			g.Lines = append(g.Lines, "")
			continue
		}
		var line []byte
		lastX, lastY := math.Inf(-1), 0.0
		for i, p := range points {
			x := s.x(p)
			y := graphHeight * (1 - p.value/s.top)
			if x-lastX >= step || math.Abs(y-lastY) >= step || i == len(points)-1 {
				line = fmt.Appendf(line, "%.0f,%.1f ", x, y)
				lastX, lastY = x, y
			}
		}
		g.Lines = append(g.Lines, string(line))
		if len(lines) == 1 {
			g.Area = fmt.Sprintf("%.0f,%d %s%d,%d", s.x(points[0]), graphHeight, line, graphWidth, graphHeight)
		}
	}
	return g
}

func (s scale) x(p point) float64 { return graphWidth * max(1-float64(p.ago)/float64(s.Span), 0) }

// The steps of a graph that fills a page, and of one in a table.
const fineStep, coarseStep = 1, 10

// overlay draws lines in one graph.
func overlay(span time.Duration, lines ...[]point) *graph {
	return scaleFor(span, lines...).plot(fineStep, lines...)
}
