package report

import (
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"example.com/plateau/internal/lab/doctor"
	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/testkit/browsertest"
)

func TestDoctorInChromium(t *testing.T) {
	const markup = `</title></svg><img src=/x onerror="alert(1)">`
	r := &doctor.Result{
		Header: result.NewHeader(doctor.Kind), Load: steady("http://a/", 100, 100, 3),
		Findings: []doctor.Finding{{Kind: markup, Summary: markup, Where: markup, Evidence: markup, Fix: markup, Stack: []string{markup}}},
		Time:     []doctor.Spent{{Where: markup, Doing: "asleep", Share: 0.75, Millis: 30}, {Where: "before the handler ran", Doing: markup, Share: 0.25, Millis: 10}},
		Unseen:   []doctor.Gap{{What: "the kernel", Why: markup}},
		Baseline: &doctor.Comparison{New: []string{markup}, Measures: []doctor.Change{{Name: "p99_ms", Before: 1, After: 9, Regressed: true}}},
		Vitals:   doctor.Vitals{Goroutines: []doctor.Point{{Second: 0, Value: 5}, {Second: 3, Value: 300}, {Second: 9, Value: 300}}},
		CPU: doctor.Flame{
			{Function: "all", Value: 8}, {Function: "a", Depth: 1, Value: 2}, {Function: markup, Depth: 2, Value: 2},
			{Function: "b", Depth: 1, Value: 4}, {Function: "c", Depth: 2, Value: 1}, {Function: "d", Depth: 2, Value: 2},
		},
	}
	b := tab{t, browsertest.Open(t)}
	b.show(Report{Entries: []Entry{{Result: r}}})
	for _, width := range []int64{360, 1200} {
		b.emulate(width, "light")
		want(t, "layout", get(b, chromedp.Evaluate[[]string](layoutFaults)), []string{})
	}
	want(t, "images", get(b, chromedp.Evaluate[int](`document.images.length`)), 0)
	want(t, "where", get(b, chromedp.Evaluate[string](`document.querySelector(".diagnosis dd").textContent`)), markup)
	want(t, "time", get(b, chromedp.Evaluate[string](`[...document.querySelector("td.place").parentNode.cells].map((cell) => cell.textContent).join("|")`)), "75%|30 ms|asleep|"+markup)

	// drawn gives each bar's left edge and width on the screen, in eighths.
	drawn := func() string {
		return get(b, chromedp.Evaluate[string](`(() => {
			const whole = document.querySelector(".flame > svg").getBoundingClientRect();
			const eighths = (pixels) => Math.round(8 * pixels / whole.width);
			return [...document.querySelectorAll(".flame rect")].map((rect) => {
				const box = rect.getBoundingClientRect();
				return box.width ? eighths(box.left - whole.left) + "+" + eighths(box.width) : "hidden";
			}).join(" ");
		})()`))
	}
	click := func(bar int) {
		at := get(b, chromedp.Evaluate[[]float64](fmt.Sprintf(`(() => {
			const rect = document.querySelectorAll(".flame rect")[%d];
			rect.scrollIntoView({block: "center"});
			return [rect.getBoundingClientRect().left + 9, rect.getBoundingClientRect().top + 9];
		})()`, bar)))
		b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1]), chromedp.MouseClickXY(at[0], at[1]))
	}
	const whole = "0+8 0+2 0+2 2+4 2+1 3+2"
	want(t, "at first", drawn(), whole)
	click(3)
	want(t, "zoomed in", drawn(), "0+8 hidden hidden 0+8 0+2 2+4")
	want(t, "caption", get(b, chromedp.Evaluate[string](`document.querySelector(".flame p").textContent`)), "b: 4 s, 50%")
	click(0)
	want(t, "zoomed out", drawn(), whole)
}
