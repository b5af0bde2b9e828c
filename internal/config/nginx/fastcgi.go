package nginx

import (
	"cmp"
	"errors"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// scriptName stands for $fastcgi_script_name and pathInfo for $fastcgi_path_info, which Plateau works out itself.
// No config has them in the end.
var (
	scriptName = value{{Kind: variable.Var, Text: "$fastcgi_script_name"}}
	pathInfo   = value{{Kind: variable.Var, Text: "$fastcgi_path_info"}}
)

// usualParams has the values that Plateau gives params without being told.
var usualParams = map[string][]string{
	"QUERY_STRING": {"$query_string", "$args"}, "REQUEST_METHOD": {"$request_method"}, "CONTENT_TYPE": {"$content_type"},
	"REQUEST_URI": {"$request_uri"}, "DOCUMENT_URI": {"$document_uri", "$uri"}, "DOCUMENT_ROOT": {"$document_root", "$realpath_root"},
	"SERVER_PROTOCOL": {"$server_protocol"}, "REQUEST_SCHEME": {"$scheme"}, "HTTPS": {"$https"}, "GATEWAY_INTERFACE": {"CGI/1.1"},
	"REMOTE_ADDR": {"$remote_addr"}, "REMOTE_USER": {"$remote_user"}, "REDIRECT_STATUS": {"200"}, "HTTP_PROXY": {""},
	"HTTP_AUTHORIZATION": {"$http_authorization"},
}

// needlessParam matches those that are the gateway's own job, or that it does not have and scripts do without.
var needlessParam = anyOf(`SCRIPT_FILENAME CONTENT_LENGTH SERVER_SOFTWARE PATH_TRANSLATED REMOTE_PORT SERVER_ADDR`)

func (im *importer) fastCGI(st state, to destination) (routes []*route) {
	if is(st.uri, variable.RequestPath) && st.scope.get("fastcgi_split_path_info") != nil {
		for _, script := range st.server.scriptsBeforeTarget() {
			handed, ok := st.within([]pattern{{prefix, script + "/"}}, nil)
			if handed, rerouted := handed.whereNot(equals(ofKind(variable.Reroutes), "0")); ok && rerouted {
				handed.escaped = true
				routes = append(routes, im.scriptRoute(handed, to)...)
			}
		}
	}
	return append(routes, im.scriptRoute(st, to)...)
}

var scriptAndTarget = regexp.MustCompile(`^(/[\w./-]+\.php)\$request_uri`)

// scriptsBeforeTarget returns the scripts that get requests as in /index.php$request_uri. nginx does not decode such a path.
func (s *server) scriptsBeforeTarget() (scripts []string) {
	walk(s.Block, func(d *directive) {
		for _, arg := range d.Args {
			found := scriptAndTarget.FindStringSubmatch(arg)
			if found != nil && slices.Contains([]string{"try_files", "index", "rewrite", "error_page"}, d.Name) && !slices.Contains(scripts, found[1]) {
				scripts = append(scripts, found[1])
			}
		}
	})
	return scripts
}

func (im *importer) scriptRoute(st state, to destination) []*route {
	params := map[string]*directive{}
	for _, d := range st.scope.all("fastcgi_param") {
		params[d.Args[0]] = d // PHP takes the last
	}
	st, f, rewrite, err := im.scripts(st, params["SCRIPT_FILENAME"])
	if err != nil {
		return im.unserved(st, &flaw{to.directive, err})
	}
	r, err := im.upstreamRoute(st, to, &spec.FastCGI{Root: f.Root})
	if err != nil {
		return im.unserved(st, &flaw{to.directive, err})
	}
	if f.Root, r.FastCGI = "", f; !is(rewrite, variable.RequestPath) {
		r.Rewrite = urlText(rewrite)
	}
	for _, d := range st.scope.all("fastcgi_param") {
		if name := d.Args[0]; params[name] == d && !needlessParam.MatchString(name) && !slices.Contains(usualParams[name], d.Args[1]) {
			im.addParam(st, d, f)
		}
	}
	if d := params["DOCUMENT_URI"]; d != nil && slices.Contains(usualParams["DOCUMENT_URI"], d.Args[1]) {
		// Plateau's is the script's name and the path after it.
		uri := st.uri
		if tries := last(st.scope.own["try_files"]); tries != nil && tries.Args[0] == "$fastcgi_script_name" && possible(plus(st.paths, pattern{regex, `\.php/`}), regexes(`\.php$`)) {
			uri = im.splitByDirective(st, true)
		}
		if st.escaped || !slices.Equal(uri, st.uri) || !runsOwnPath(st, f) {
			f.Params = append(f.Params, spec.Pair{Name: "DOCUMENT_URI", Value: text(uri)})
		}
	}
	if params["PATH_TRANSLATED"] != nil {
		im.note("FastCGI scripts get no PATH_TRANSLATED")
	}
	if d := last(st.scope.own["try_files"]); d != nil {
		im.checkScriptExists(st, d, r)
	}
	return []*route{r}
}

// scripts says which scripts a location runs, and returns the target that chooses among them.
func (im *importer) scripts(st state, d *directive) (_ state, f *spec.FastCGI, rewrite value, err error) {
	source := "$document_root$fastcgi_script_name"
	if d != nil {
		source = d.Args[1]
	}
	root, rootErr := im.documentRoot(st)
	own, _ := im.fileName(st)
	file, err := im.expand(st, source)
	if err = cmp.Or(err, rootErr); err != nil {
		return st, nil, nil, err
	}
	f, name := &spec.FastCGI{Script: "none"}, st.uri
	switch folder := file[:max(len(file)-1, 0)]; {
	case slices.Equal(file, own) && root.Constant() && st.aliased() != nil && st.aliased().kind == prefix:
		st, name = im.pathUnderRoot(st)
		f.Root, name = root.String(), concat(literal("/"), name)
	case d == nil && !strings.Contains(st.location.text, "php"): // it is an application of its own
		return st, &spec.FastCGI{Root: "/"}, target(name, st.args), nil
	case file.Constant():
		if f.Root = path.Dir(file.String()); root.Constant() && strings.HasPrefix(file.String(), root.String()+"/") {
			f.Root = root.String()
		}
		f.Script = strings.TrimLeft(strings.TrimPrefix(file.String(), f.Root), "/")
		return st, f, target(name, st.args), nil
	case folder.Constant() && (last(file) == scriptName[0] || last(file).Kind == variable.RequestPath):
		f.Root = cmp.Or(strings.TrimSuffix(folder.String(), "/"), "/")
	default:
		return st, nil, nil, errors.New("a script's name must be a fixed folder and then the request's path, or else be fixed")
	}
	if script := onlyScript(st); script != "" && st.aliased() == nil {
		f.Script = script
		return st, f, target(name, st.args), nil
	}
	if known := st.settled(st.uri); known.Constant() && !strings.HasSuffix(known.String(), "/") { // such as php-fpm's status page
		f.Script = strings.TrimPrefix(known.String(), "/")
		return st, f, target(name, st.args), nil
	}
	if extensions := strings.Join(scriptExtensions(st), "|"); is(st.uri, variable.RequestPath) && !possible(plus(st.paths, pattern{regex, `/$|\.(?:` + extensions + `)`}), nil) {
		return st, nil, nil, errors.New("its paths have no script's extension; give each a location with =")
	}
	checksFile := st.scope.own["try_files"] != nil || st.file.exists != ""
	if listed := listedScripts(st); listed != nil && !checksFile {
		f.Scripts = listed
		return st, f, target(name, st.args), nil
	}
	folders := "/**/"
	if f.LocalRoot = root.String(); st.scope.get("root", "alias") == nil || !root.Constant() {
		f.LocalRoot = f.Root
		if _, err := os.Stat(f.Root); err != nil {
			f.LocalRoot, folders = "", "/"
			im.lose(cmp.Or(d, st.source), "Plateau runs a script in a subfolder only if it can see the file; set fastcgi.local_root, or list the folders in scripts")
		}
	} else if _, err := os.Stat(f.LocalRoot); err != nil && !checksFile {
		im.lose(st.latest, "Plateau runs only the scripts that it finds in %s, which is not here; without that folder, list them in fastcgi.scripts and remove local_root", f.LocalRoot)
	}
	if f.LocalRoot != "" && !checksFile {
		im.note("a script that is not in %s gets 404, and the server of %s is not asked", f.LocalRoot, im.place(st.latest.Position))
	}
	for _, extension := range scriptExtensions(st) {
		f.Scripts = append(f.Scripts, folders+"*."+extension)
	}
	return st, f, target(name, st.args), nil
}

// runsOwnPath reports whether the script that runs is the one that the path names.
func runsOwnPath(st state, f *spec.FastCGI) bool {
	return f.Script == "none" && st.aliased() == nil || f.Script != "" && f.Script == onlyScript(st)
}

var scriptInPath = regexp.MustCompile(`^/((?:[\w-]+/)*[\w.-]+\.php)(?:/|$)`)

// onlyScript returns the script that all the state's paths name, or "".
func onlyScript(st state) string {
	starts := []string{start(st.settled(st.uri))}
	for _, p := range st.paths {
		if is(st.uri, variable.RequestPath) {
			starts = append(starts, pcre.Prefix(p.expr()))
		}
	}
	for _, text := range starts {
		if found := scriptInPath.FindStringSubmatch(text); found != nil {
			return found[1]
		}
	}
	return ""
}

var namesScripts = regexp.MustCompile(`^\^(.*\\\.php)(?:\$|\((?:\?:)?(?:\$\|\\?/|\\?/\|\$)\))$`)

// listedScripts returns the scripts of a location that names them all, as ^/(index|cron)\.php$ does.
func listedScripts(st state) []string {
	for _, p := range st.paths {
		found := namesScripts.FindStringSubmatch(p.text)
		if found == nil || p.kind != regex || !is(st.uri, variable.RequestPath) || st.aliased() != nil {
			continue
		}
		if scripts := pcre.Texts(found[1]); scripts != nil && every(scripts, scriptInPath.MatchString) {
			return scripts
		}
	}
	return nil
}

// scriptExtensions returns those of the usual ones that the location takes.
func scriptExtensions(st state) (extensions []string) {
	for _, extension := range []string{"php", "php5", "php7", "phtml", "cgi", "pl", "py"} {
		if extension == "php" || strings.Contains(st.location.text, extension) ||
			st.location.kind == regex && strings.HasPrefix(extension, "php") && st.server.find("/a."+extension).location == st.location {
			extensions = append(extensions, extension)
		}
	}
	return extensions
}

func (im *importer) addParam(st state, d *directive, f *spec.FastCGI) {
	v, err := im.expand(st, d.Args[1])
	isOwn := runsOwnPath(st, f)
	switch name := d.Args[0]; {
	case err != nil:
		im.lose(d, "%v", err)
		return
	case name == "SCRIPT_NAME" && slices.Equal(v, scriptName) && isOwn, name == "PATH_INFO" && slices.Equal(v, pathInfo) && isOwn && !st.escaped:
		return
	}
	var filled value
	for _, part := range v {
		if part == scriptName[0] || part == pathInfo[0] {
			filled = concat(filled, im.splitByDirective(st, part == scriptName[0]))
		} else {
			filled = concat(filled, value{part})
		}
	}
	f.Params = append(f.Params, spec.Pair{Name: d.Args[0], Value: text(filled)})
}

// splitByDirective returns the script's name or the path after it, as fastcgi_split_path_info says.
func (im *importer) splitByDirective(st state, wantsScript bool) value {
	t := table{from: st.uri}
	group := 2
	if wantsScript {
		group, t.fallback = 1, st.uri
	}
	forms, err := pcre.Translate(st.scope.arg("fastcgi_split_path_info", ""), false)
	if err != nil || regexp.MustCompile(forms[0].Match).NumSubexp() != 2 {
		return t.fallback
	}
	t.rows = []row{{"~" + forms[0].Match, matchGroup(group)}}
	return im.addTable([]string{1: "script_name", 2: "path_info"}[group], t, nil)
}

// checkScriptExists translates a try_files before fastcgi_pass. With local_root, a missing script gets 404.
func (im *importer) checkScriptExists(st state, d *directive, r *route) {
	isOwn := d.Args[0] == "$uri" || d.Args[0] == "$fastcgi_script_name"
	rest := slices.DeleteFunc(slices.Clone(d.Args[1:]), func(name string) bool { return name == "$uri/" })
	switch {
	case isOwn && (r.FastCGI.Script != "none" || slices.Equal(rest, []string{"=404"})):
	case isOwn && strings.HasPrefix(rest[0], "/") && !st.inPage:
		if to, err := im.expand(st, rest[0]); err == nil {
			pages := slices.DeleteFunc(r.ErrorPages, func(p spec.ErrorPage) bool { return p.For == "404" })
			r.ErrorPages = append([]spec.ErrorPage{{For: "404", Path: urlText(to), Status: "page"}}, pages...)
		}
		im.lose(d, "a request for a script that does not exist reaches %s as a GET, whatever its method", rest[0])
	default:
		im.lose(d, "a request for a script that does not exist gets 404")
	}
}
