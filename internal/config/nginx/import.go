// Package nginx translates an nginx config into Plateau's.
//
// It follows a request through nginx's phases with variables in place of the request's
// values. Each way through a server's rewrites, locations and conditions ends in one route,
// so a server becomes a list in which the first match wins. That list then gets the few
// orders that make Plateau's ranking agree with it.
package nginx

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/config/nginx/conf"
	"example.com/plateau/internal/config/specyaml"
)

type directive = conf.Directive

// Options change how a config is read.
type Options struct {
	// Prefix is nginx's -p, the folder at which a relative root starts. The default is that of nginx.conf.
	Prefix string
}

// A Result is a config file that loads, and how it differs from the original.
type Result struct {
	YAML []byte
	Report
}

// An importer is the state of one import.
type importer struct {
	reporter
	// dir is the folder of nginx.conf. Like prefix, it is absolute.
	dir, prefix string
	// isPart says that the input has no http block. The usual one is taken to be around it.
	isPart    bool
	http      *scope
	servers   []*server
	listeners []*listener
	definitions

	spec spec.Spec
	// origins have the directive behind each named section of spec.
	origins map[sectionID]*directive
	// results describe the tables in spec, by name.
	results map[string]results
	// named are the routes that have no path.
	named []*route
	// routes are those of spec, in the same order. groups has the ones that have a path.
	routes []*route
	groups []group
	// budget is the number of branches that the current block may still have.
	budget int
	// addresses has the address rules that were worked out, by their last directive.
	addresses map[*directive]addressRules
	// scriptPages has the error_page directives that lead to FastCGI, by their path.
	scriptPages map[string]*directive
}

// Import translates the file called name, which is read from input. It may be a whole nginx.conf,
// or a part of its http block or of a server block. An error is one that nginx would have too.
func Import(name string, input io.Reader, options Options) (*Result, error) {
	file, err := conf.Read(name, input)
	if err != nil {
		return nil, err
	}
	im := &importer{
		reporter:    newReporter(),
		origins:     map[sectionID]*directive{},
		results:     map[string]results{},
		budget:      math.MaxInt,
		addresses:   map[*directive]addressRules{},
		scriptPages: map[string]*directive{},
	}
	if im.dir, err = filepath.Abs(file.Dir); err != nil {
		return nil, err
	}
	if im.prefix, err = filepath.Abs(cmp.Or(options.Prefix, im.dir)); err != nil {
		return nil, err
	}
	if file.Borrowed != "" {
		im.note("files that were not beside %s were taken from %s", name, file.Borrowed)
	}
	if file.Main != "" {
		im.note("%s is only a part; to carry over the settings and protections of the blocks around it, import %s", name, file.Main)
	}
	if err := im.read(name, file); err != nil {
		return nil, err
	}
	if err := im.addListeners(); err != nil {
		return nil, err
	}
	im.addAccessLog()
	for _, s := range im.servers {
		s.routes = im.serverRoutes(s)
		im.reportPagesOfRefusals(s.routes)
	}
	if err := im.assemble(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	im.noteRoutes()
	im.noteDefaults()
	text, err := im.write(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &Result{text, im.report()}, nil
}

// write returns the config file, having checked that it loads.
func (im *importer) write(name string) ([]byte, error) {
	hoistDefaults(&im.spec)
	layout := im.layout()
	heading := []string{"Imported from " + filepath.Base(name) + " by plateau import nginx."}
	for _, loss := range im.report().Lost {
		heading = append(heading, "Not carried over: "+im.place(loss.Position)+" "+loss.Directive)
	}
	layout.Comments[&im.spec] = slices.Compact(heading)
	text, err := specyaml.Marshal(&im.spec, layout)
	if err != nil {
		return nil, err
	}
	if _, err := config.Parse("plateau.yaml", text); err != nil {
		return nil, fmt.Errorf("the result would not load: %w", err)
	}
	return text, nil
}

// place is a position for a comment, with the file's name from the folder of nginx.conf.
func (im *importer) place(p conf.Position) string {
	if abs, err := filepath.Abs(p.File); err == nil {
		p.File = strings.TrimPrefix(abs, im.dir+string(filepath.Separator))
	}
	return p.String()
}

// under returns a file's name, which starts at dir unless it is absolute.
func under(dir, name string) string {
	if filepath.IsAbs(name) || strings.HasPrefix(name, "/") {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + strings.TrimPrefix(name, "./")
}
