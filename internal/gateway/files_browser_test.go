package gateway_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"example.com/plateau/internal/testkit/browsertest"
)

// The example's app has the shape of a bundler's output: a hashed module, a chunk that it
// imports, and a style sheet. A browser takes none of them with a wrong type.
func TestASinglePageAppRunsInChromium(t *testing.T) {
	t.Parallel()
	site, err := filepath.Abs("../../examples/site")
	check(t, err)
	gw := plain.start(t, folder{t, site}.Routes(`path: /, files: {root: "DIR", fallback: /index.html}`))
	browser := browsertest.Open(t)
	load := func(step chromedp.Action[chromedp.Void], status int) {
		t.Helper()
		check(t, chromedp.Do(browser, step, chromedp.WaitVisible("h1")))
		shown, err := chromedp.Run(browser, chromedp.Evaluate[string](`(h => h.textContent + " " + getComputedStyle(h).color)(document.querySelector("h1"))`))
		check(t, err)
		want(t, "the page", shown, "This is /orders/7 rgb(0, 102, 153)")
		e := gw.Logged()
		for e.Path != "/orders/7" {
			e = gw.Logged()
		}
		want(t, "the page's status", e.Status, status)
	}
	load(chromedp.Navigate(fmt.Sprint("http://", gw.Addr("main"), "/orders/7")), 200)
	load(chromedp.Reload(), 304)
}
