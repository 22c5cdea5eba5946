package main

import (
	"fmt"
	"html"
)

// drawChart gives each row a bar, which is longer the better Postbag is.
func drawChart(all []*comparison) []byte {
	const labelWidth, barWidth, rowHeight, top = 290, 400, 20, 44
	const longest = 8.0 // a longer bar is cut, or the others could not be told apart
	const perUnit = barWidth / longest
	colours := map[client]string{goClient: "#0072b2", javaClient: "#d55e00", postgres: "#cc79a7", embedded: "#009e73"}
	height := top + rowHeight*len(all) + 10
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="18" font-weight="bold">How many times faster Postbag is than ActiveMQ</text>
`, labelWidth+barWidth+50, height)
	for i, c := range all {
		lead := c.lead(median(c.ratios))
		y, width := top+i*rowHeight, min(lead, longest)*perUnit
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="14" fill="%s"/><text x="%.0f" y="%d">%.2f</text>
`, labelWidth-8, y+11, html.EscapeString(c.label()), labelWidth, y, width, colours[c.client], labelWidth+max(width, perUnit)+4, y+11, lead)
	}
	const even = labelWidth + perUnit
	return fmt.Appendf(svg, `<path d="M%.0f %dV%d" stroke="black" stroke-dasharray="3"/><text x="%.0f" y="%d" text-anchor="middle">equal</text>
</svg>
`, even, top-4, height-10, even, top-8)
}
