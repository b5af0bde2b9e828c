// Package report draws results as one HTML file that needs no network.
//
// Each kind of result is reduced to a view, in a file of its own. Views are
// laid out together, so that whatever they have in common shares a chart. All
// text is in the HTML; the script only draws the charts.
package report

import (
	"crypto/sha256"
	_ "embed" // for the page's assets
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"reflect"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/cliff"
	"example.com/plateau/internal/lab/compare"
	"example.com/plateau/internal/lab/doctor"
	"example.com/plateau/internal/lab/fit"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/lab/simulate"
)

// MaxEntries is the most results that one report takes.
const MaxEntries = 200

// kinds are the results that a report can draw.
var kinds = map[string]kind{
	load.Kind:     kindOf(loadView),
	capacity.Kind: kindOf(capacityView),
	compare.Kind:  kindOf(compareView),
	doctor.Kind:   kindOf(doctorView),
	fit.Kind:      kindOf(fitView),
	simulate.Kind: kindOf(simulateView),
	cliff.Kind:    kindOf(demoView),
}

type kind struct {
	empty func() result.Result
	view  func(result.Result) *view
}

func kindOf[T any, R interface {
	*T
	result.Result
}](draw func(R) *view) kind {
	return kind{
		empty: func() result.Result { return R(new(T)) },
		view:  func(r result.Result) *view { return draw(r.(R)) },
	}
}

// A Report is what goes on one page.
type Report struct {
	// Verdict heads the page. Empty means the verdict of the only entry, or a
	// count of them.
	Verdict string
	Entries []Entry
}

// An Entry is one result in a report.
type Entry struct {
	Result result.Result
	// Name labels it. Load runs of one name are drawn as one curve. Empty means
	// its target, where that says enough, and otherwise File.
	Name string
	// File is where it was read from. It may be empty.
	File string
}

// Write draws results under their default names.
func Write(w io.Writer, results ...result.Result) error { return Of(results...).Write(w) }

// Of returns a report of results under their default names.
func Of(results ...result.Result) Report {
	var report Report
	for _, r := range results {
		report.Entries = append(report.Entries, Entry{Result: r})
	}
	return report
}

// Read opens a saved result of any kind that a report can draw.
func Read(path string) (Entry, error) {
	file, err := result.Read(path)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{File: strings.TrimSuffix(filepath.ToSlash(path), ".json")}
	kind, known := kinds[file.Kind]
	if !known {
		return Entry{}, fmt.Errorf("%s: a report cannot draw a result of %q", path, file.Kind)
	}
	entry.Result = kind.empty()
	if err := file.Decode(file.Kind, entry.Result); err != nil {
		return Entry{}, err
	}
	if file.Verdict == "" {
		return Entry{}, fmt.Errorf("%s: the result is damaged: it has no verdict", path)
	}
	return entry, nil
}

func viewOf(r result.Result) (*view, error) {
	for _, kind := range kinds {
		if reflect.TypeOf(kind.empty()) == reflect.TypeOf(r) {
			return kind.view(r), nil
		}
	}
	return nil, fmt.Errorf("a report cannot draw a result of %q", r.Head().Kind)
}

func (r Report) page() (*page, error) {
	if len(r.Entries) == 0 || len(r.Entries) > MaxEntries {
		return nil, fmt.Errorf("a report takes from 1 to %d results, not %d", MaxEntries, len(r.Entries))
	}
	views := make([]*view, len(r.Entries))
	for i, entry := range r.Entries {
		v, err := viewOf(entry.Result)
		if err != nil {
			return nil, err
		}
		v.Header, v.Name, v.file = entry.Result.Head(), entry.Name, entry.File
		if v.Gate != nil {
			v.lead = append(v.lead, gateSection(v.Gate))
		}
		views[i] = v
	}
	return layOut(r.Verdict, views), nil
}

// Write draws the page.
func (r Report) Write(w io.Writer) error {
	content, err := r.page()
	if err != nil {
		return err
	}
	layout, err := template.New("").Funcs(template.FuncMap{"text": format.Printable}).Parse(pageHTML + doctorHTML)
	if err != nil {
		return err
	}
	script, style := uplotJS+"\n"+chartsJS+"\n"+flameJS, uplotCSS+"\n"+reportCSS+"\n"+doctorCSS
	return layout.Execute(w, struct {
		*page
		Script  template.JS
		Style   template.CSS
		Policy  string
		Licence string
	}{
		content, template.JS(script), template.CSS(style),
		fmt.Sprintf("default-src 'none'; img-src data:; script-src %s; style-src %s", digest(script), digest(style)),
		uplotLicence,
	})
}

// digest names an inline script or style in a content security policy, which
// then lets nothing else run or load.
func digest(source string) string {
	// Browsers hash what they parsed, and a Windows checkout may have added CRs.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(source, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var (
	//go:embed assets/page.html
	pageHTML string
	//go:embed assets/report.css
	reportCSS string
	//go:embed assets/charts.js
	chartsJS string
	//go:embed assets/uplot/uPlot.iife.min.js
	uplotJS string
	//go:embed assets/uplot/uPlot.min.css
	uplotCSS string
	//go:embed assets/uplot/LICENSE
	uplotLicence string
)
