package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The plot is two by two panels, each with both axes logarithmic.
const (
	panelWidth, panelHeight = 300.0, 190.0
	marginX, marginY        = 70.0, 70.0

	decadesX, decadesY = 2, 3
	leastPairs         = 10_000.0

	ink, faint, mainColour, otherColour = "#24292f", "#d0d7de", "#0969da", "#bc4c00"
)

type panel struct {
	title string
	value func(ScaleResult) float64
}

var panels = []panel{
	{"Hub CPU until all are Ready, seconds", func(s ScaleResult) float64 { return s.Load.CPUSeconds }},
	{"Hub memory at its peak, MiB", func(s ScaleResult) float64 { return s.Hub.Peak }},
	{"One more policy until Ready, seconds", func(s ScaleResult) float64 { return s.Ready }},
	{"Resync after a kill, seconds", func(s ScaleResult) float64 { return s.Resync }},
}

// canvas collects SVG elements.
type canvas struct{ strings.Builder }

func (c *canvas) text(x, y float64, anchor, colour, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, colour, text)
}

func (c *canvas) line(x1, y1, x2, y2 float64, colour, dashes string) {
	fmt.Fprintf(c, `<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s" stroke-dasharray="%s"/>`+"\n", x1, y1, x2, y2, colour, dashes)
}

// plotted returns the runs that differ only in their size.
func (r Results) plotted() []ScaleResult {
	return slices.DeleteFunc(slices.Clone(r.Scale), func(s ScaleResult) bool { return s.Scenario != Plain || s.TimedOut != "" })
}

// plot draws the hub's costs against the pairs of policy and cluster, as SVG.
func plot(results []ScaleResult) string {
	const width, height = 2*(panelWidth+marginX) + marginX/2, 2*(panelHeight+marginY) + marginY
	var c canvas
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" font-family="sans-serif" font-size="12">`+"\n", width, height)
	c.WriteString("<title>The hub's costs as a fleet of simulated spokes grows</title>\n" + `<rect width="100%" height="100%" fill="white"/>` + "\n")
	for i, p := range panels {
		fmt.Fprintf(&c, `<g transform="translate(%.0f %.0f)">`+"\n", marginX+float64(i%2)*(panelWidth+marginX), marginY/2+float64(i/2)*(panelHeight+marginY))
		p.draw(&c, results)
		c.WriteString("</g>\n")
	}
	c.text(marginX, height-46, "start", mainColour, "Circles: more simulated clusters, with the same number of policies.")
	c.text(marginX, height-30, "start", otherColour, "Squares: more policies, on a few simulated clusters.")
	c.text(marginX, height-14, "start", ink, "Dashed: cost in proportion to the pairs, from the smallest run.")
	return c.String() + "</svg>\n"
}

func (p panel) draw(c *canvas, results []ScaleResult) {
	c.text(0, -12, "start", ink, p.title)
	c.text(panelWidth/2, panelHeight+32, "middle", ink, "pairs of policy and cluster")
	if len(results) == 0 {
		return
	}
	least := math.Inf(1)
	for _, s := range results {
		least = min(least, p.value(s))
	}
	least = math.Pow(10, math.Floor(math.Log10(max(least, 0.01))))
	at := func(s ScaleResult) (x, y float64) {
		return panelWidth * math.Log10(s.pairs()/leastPairs) / decadesX, panelHeight * (1 - math.Log10(max(p.value(s), least)/least)/decadesY)
	}

	for decade := range decadesX + 1 {
		x := panelWidth * float64(decade) / decadesX
		c.line(x, 0, x, panelHeight, faint, "none")
		c.text(x, panelHeight+16, "middle", ink, sprintf("%.0f", leastPairs*math.Pow10(decade)))
	}
	for decade := range decadesY + 1 {
		y := panelHeight * (1 - float64(decade)/decadesY)
		c.line(0, y, panelWidth, y, faint, "none")
		c.text(-6, y+4, "end", ink, sprintf("%v", least*math.Pow10(decade)))
	}
	x0, y0 := at(results[0])
	reach := min(decadesX*(1-x0/panelWidth), decadesY*y0/panelHeight) // In decades.
	c.line(x0, y0, x0+reach*panelWidth/decadesX, y0-reach*panelHeight/decadesY, ink, "4 4")

	for i, s := range results {
		x, y := at(s)
		wide := s.Policies == results[0].Policies
		colour, mark := mainColour, fmt.Sprintf(`circle cx="%.1f" cy="%.1f" r="3.5"`, x, y)
		if !wide {
			colour, mark = otherColour, fmt.Sprintf(`rect x="%.1f" y="%.1f" width="7" height="7"`, x-3.5, y-3.5)
		}
		if i > 0 && wide == (results[i-1].Policies == results[0].Policies) {
			fromX, fromY := at(results[i-1])
			c.line(fromX, fromY, x, y, colour, "none")
		}
		fmt.Fprintf(c, `<%s fill="%s"/>`+"\n", mark, colour)
	}
}
